use mcp_roster_policy::{
    Denial, Digest, Invite, Lease, LeaseError, Position, SigningKey, Trust, VerifiedPolicy,
};

use crate::{FILES, yaml};

fn key() -> SigningKey {
    SigningKey::from_pkcs8(&SigningKey::generate().unwrap()).unwrap()
}

fn at(epoch: u64, revision: u64, generation: u64) -> Position {
    Position {
        epoch,
        revision,
        generation,
    }
}

fn sign(key: &SigningKey, registry: &str, device: &str, blob: &[u8]) -> String {
    key.sign(&Lease::new(
        registry,
        device,
        at(2, 5, 3),
        Digest::of(blob),
        100..200,
    ))
    .unwrap()
}

pub fn verified(blob: &str) -> Result<VerifiedPolicy, LeaseError> {
    let key = key();
    let lease = Trust::new("r", "d", key.public().clone())
        .verify(&sign(&key, "r", "d", blob.as_bytes()), None);
    VerifiedPolicy::new(lease.unwrap(), blob.into())
}

#[test]
fn each_kind_of_bad_lease_is_refused_with_its_cause() {
    let ours = key();
    let trust = Trust::new("r", "d", ours.public().clone());
    let good = sign(&ours, "r", "d", b"policy");
    assert_eq!(trust.verify(&good, None).unwrap().claims().expires_at, 200);

    let part = |token: &str, index: usize| token.split('.').nth(index).unwrap().to_owned();
    let other_claims = part(&sign(&ours, "r", "d", b"wider policy"), 1);
    for (token, cause) in [
        (sign(&key(), "r", "d", b"policy"), LeaseError::ForeignKey),
        (
            sign(&ours, "other", "d", b"policy"),
            LeaseError::OtherRegistry,
        ),
        (
            sign(&ours, "r", "other", b"policy"),
            LeaseError::OtherDevice,
        ),
        (
            good.replace(&part(&good, 1), &other_claims),
            LeaseError::Altered,
        ),
        (good.replace(&part(&good, 2), ""), LeaseError::Altered),
        // {"alg":"none"}
        (
            format!("eyJhbGciOiJub25lIn0.{}.", part(&good, 1)),
            LeaseError::Malformed,
        ),
        ("<html>".to_owned(), LeaseError::Malformed),
    ] {
        assert_eq!(trust.verify(&token, None), Err(cause));
    }
}

#[test]
fn the_position_never_falls() {
    let key = key();
    let trust = Trust::new("r", "d", key.public().clone());
    let token = sign(&key, "r", "d", b"");
    for held in [at(2, 6, 1), at(2, 5, 4), at(3, 1, 1)] {
        assert_eq!(
            trust.verify(&token, Some(held)),
            Err(LeaseError::Older {
                offered: at(2, 5, 3),
                held
            })
        );
    }
    for held in [at(2, 5, 3), at(2, 4, 9), at(1, 99, 9)] {
        assert!(trust.verify(&token, Some(held)).is_ok());
    }
}

#[test]
fn a_policy_must_be_the_one_that_its_lease_names() {
    let key = key();
    let blob = yaml(FILES).effective();
    let lease = Trust::new("r", "d", key.public().clone())
        .verify(&sign(&key, "r", "d", &blob), None)
        .unwrap();
    let widened = String::from_utf8(blob)
        .unwrap()
        .replace("read_text_file", "write_file");
    assert_eq!(
        VerifiedPolicy::new(lease, widened.into()).unwrap_err(),
        LeaseError::PolicyAltered
    );
}

#[test]
fn an_entry_is_found_by_its_whole_name_alone() {
    let policy = yaml(&format!(
        "{FILES}    description: \"a\\n{{\\\"name\\\":\\\"fake\\\",\"\n"
    ));
    let verified = verified(&String::from_utf8(policy.effective()).unwrap()).unwrap();
    let files = "files".parse().unwrap();
    assert_eq!(
        verified.server_at(&files, 0).as_ref(),
        Ok(&policy.servers[&files])
    );
    assert_eq!(verified.names().collect::<Vec<_>>(), [files]);
    for name in ["file", "files2", "fake"] {
        assert_eq!(
            verified.server_at(&name.parse().unwrap(), 0),
            Err(Denial::NotListed)
        );
    }
}

#[test]
fn an_older_agent_denies_what_it_cannot_enforce_and_applies_the_rest() {
    let blob = r#"{"format":1,"requires":[],"settings":{"future":1}}
{"name":"a","requires":["npm"],"server":{"npm":"a","version":"1.0.0","future":1,"tools":{"t":"read"}}}
{"name":"b","requires":["npm","quotas"],"server":{"npm":"b","version":"1.0.0","tools":{"t":"read"}}}
"#;
    let (a, b) = ("a".parse().unwrap(), "b".parse().unwrap());
    let quotas = Err(Denial::Unsupported("quotas".to_owned()));
    assert!(
        verified(blob)
            .unwrap()
            .server_at(&a, 0)
            .unwrap()
            .allows("t")
    );
    assert_eq!(verified(blob).unwrap().server_at(&b, 0), quotas);
    assert_eq!(
        verified(&blob.replace("[]", "[\"quotas\"]"))
            .unwrap()
            .server_at(&a, 0),
        quotas
    );
    assert_eq!(
        verified(&blob.replace("\"format\":1", "\"format\":2")).unwrap_err(),
        LeaseError::PolicyUnreadable
    );
}

#[test]
fn an_invite_survives_being_wrapped_and_says_when_it_is_cut() {
    let invite = Invite::new(
        "https://r.example/org",
        Digest::of("key"),
        Some(Digest::of("ca")),
        "secret",
    );
    let text = invite.encode();
    assert!(
        format!(" {}\r\n{}\n", &text[..50], &text[50..])
            .parse::<Invite>()
            .unwrap()
            == invite
    );
    let error = text[..text.len() - 9].parse::<Invite>().err().unwrap();
    assert!(error.to_string().contains("cut short"));
}
