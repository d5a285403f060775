//! The targets for the policy crate's readers.

use std::{collections::BTreeMap, sync::LazyLock};

use mcp_roster_policy::{
    Artifact, Block, Blocks, Contents, Digest, Draft, Filling, Invite, Lease, LockFile, Policy,
    Position, SigningKey, Span, Syntax, Template, Trust, VerifiedPolicy, wire::BlockRequest,
};
use serde_json::json;

const SYNTAXES: [Syntax; 2] = [Syntax::Yaml, Syntax::Json];

static KEY: LazyLock<SigningKey> =
    LazyLock::new(|| SigningKey::from_pkcs8(&SigningKey::generate().unwrap()).unwrap());

/// A policy that is accepted reads back the same from the database, and from either syntax.
pub fn document(input: &[u8]) {
    for policy in SYNTAXES
        .map(|syntax| Policy::read(input, syntax))
        .into_iter()
        .flatten()
    {
        for command in policy.commands.values() {
            let places = command.arguments.iter().map(|name| format!("{{{name}}}"));
            assert_eq!(command.fill(&Vec::from_iter(places)), command.prompt);
        }
        let stored = serde_json::to_vec(&policy).unwrap();
        assert_eq!(serde_json::from_slice::<Policy>(&stored).unwrap(), policy);
        assert_eq!(Policy::read(&stored, Syntax::Json).as_ref(), Ok(&policy));
        for syntax in SYNTAXES {
            let text = policy.to_text(syntax);
            let again = Policy::read(text.as_bytes(), syntax).expect(&text);
            assert_eq!(again.effective(), policy.effective(), "{text}");
        }
    }
}

/// An edit in place either gives a valid document or is declined.
pub fn edit(input: &[u8]) {
    let other =
        b"servers: {a: {npm: a, version: 2.0.0, args: [b], tools: {look: read}}}\nprofiles: {}";
    let other = Policy::read(other, Syntax::Yaml).unwrap();
    for syntax in SYNTAXES {
        let Ok(draft) = Draft::read(input, syntax) else {
            continue;
        };
        let fillings = draft.policy.servers.keys().map(|name| {
            let version = draft.unversioned.contains(name).then(|| "1.0.0".into());
            let tools = BTreeMap::from([("new".into(), true), ("no".into(), false)]);
            (name.clone(), Filling { version, tools })
        });
        if let Some(filled) = Draft::fill(input, syntax, &fillings.collect()) {
            Draft::read(&filled, syntax).unwrap();
        }
        if let Some(written) = other.write_into(input, syntax) {
            assert_eq!(Policy::read(&written, syntax).unwrap().servers.len(), 1);
        }
    }
}

pub fn lock_file(input: &[u8]) {
    if let Ok(file) = LockFile::read(input) {
        assert_eq!(
            LockFile::read(&serde_json::to_vec(&file).unwrap()).as_ref(),
            Ok(&file)
        );
        for lock in file.servers.values().flatten() {
            Contents::of(lock);
        }
    }
}

/// What a newer or faulty registry might sign.
pub fn signed(input: &[u8]) {
    let position = Position {
        epoch: 1,
        revision: 1,
        generation: 1,
    };
    let lease = Lease::new("registry", "device", position, Digest::of(input), 0..9);
    let lease = trust().verify(&KEY.sign(&lease).unwrap(), None).unwrap();
    if let Ok(policy) = VerifiedPolicy::new(lease, input.to_vec()) {
        let _ = (policy.guards(), policy.blocks());
        policy.servers_at(1).count();
        policy.connectors(1).count();
        policy.refused().count();
        for name in policy.names() {
            let _ = policy.server_at(&name, 1);
        }
    }
}

/// Invites, leases, spans, digests, templates and blocks. For a block, the lines are a name, a range and a version.
pub fn words(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(invite) = text.parse::<Invite>() {
        assert_eq!(
            invite.encode().parse::<Invite>().unwrap().secret,
            invite.secret
        );
    }
    Lease::claimed_by(&text);
    assert!(trust().verify(&text, None).is_err());
    if let Ok(span) = text.parse::<Span>() {
        assert_eq!(span.to_string().parse::<Span>().ok(), Some(span));
    }
    if let Ok(digest) = text.parse::<Digest>() {
        assert_eq!(digest.to_string().parse::<Digest>().ok(), Some(digest));
    }
    if let Ok(template) = serde_json::from_value::<Template>(json!(text)) {
        template.expand(|_| Some("value".into())).unwrap();
    }

    let mut lines = text.split('\n');
    let (name, range, version) = (lines.next().unwrap(), lines.next(), lines.next());
    for (kind, artifact) in [
        ("npm", Artifact::Npm(name, version)),
        ("pypi", Artifact::Pypi(name, version)),
        ("oci", Artifact::Oci(name, version)),
        ("url", Artifact::Url(name)),
    ] {
        let request = json!({kind: name, "versions": range});
        let request: BlockRequest = serde_json::from_value(request).unwrap();
        if let Ok(block) = Block::try_from(&request) {
            Blocks::from_iter([block]).find(artifact);
        }
    }
}

fn trust() -> Trust {
    Trust::new("registry", "device", KEY.public().clone())
}
