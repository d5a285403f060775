use mcp_roster_policy::{
    CaStatement, Digest, Lease, LeaseError, Position, SigningKey, Trust, wire::Keys,
};
use serde_json::json;

fn key() -> SigningKey {
    SigningKey::from_pkcs8(&SigningKey::generate().unwrap()).unwrap()
}

/// What a registry publishes after rotating through `keys`.
fn published(keys: &[&SigningKey]) -> Keys {
    let mut all = Keys::default();
    all.registry = "r".to_owned();
    all.keys.push(keys[0].public().clone().into());
    for pair in keys.windows(2) {
        all.keys
            .push(pair[0].endorse("r", pair[1].public()).unwrap());
    }
    all
}

fn trusting(key: &SigningKey) -> Trust {
    Trust::new("r", "d", key.public().clone())
}

fn lease(key: &SigningKey) -> String {
    let position = Position {
        epoch: 1,
        revision: 1,
        generation: 1,
    };
    let lease = Lease::new("r", "d", position, Digest::of(""), 1..2);
    key.sign(&lease).unwrap()
}

#[test]
fn a_retired_key_opens_what_was_accepted_and_signs_nothing_new() {
    let [first, second, third, stranger] = [(); 4].map(|()| key());
    let keys = published(&[&first, &second, &third]);
    let trust = trusting(&first).follow(&keys).unwrap();
    assert!(trust.verify(&lease(&third), None).is_ok());
    for retired in [&first, &second] {
        let token = lease(retired);
        assert_eq!(trust.verify(&token, None), Err(LeaseError::RetiredKey));
        assert!(trust.reopen(&token, None).is_ok());
        assert!(trust.descends_from(retired.public().fingerprint()));
        assert_eq!(trust.follow(&published(&[retired, &stranger])), None);
    }
    let foreign = trust.reopen(&lease(&stranger), None);
    assert_eq!(foreign, Err(LeaseError::ForeignKey));
    assert_eq!(trust.follow(&keys), Some(trust));
}

#[test]
fn a_chain_with_any_bad_link_leads_nowhere() {
    let [first, second, third, stranger] = [(); 4].map(|()| key());
    let honest = published(&[&first, &second, &third]);
    let edits: [&dyn Fn(&mut Keys); 7] = [
        &|keys| drop(keys.keys.remove(1)),
        &|keys| keys.keys.swap(1, 2),
        &|keys| keys.keys[2].endorsement = None,
        &|keys| keys.keys[2].endorsement = Some(lease(&second)),
        &|keys| keys.keys[2].public_key = stranger.public().clone(),
        &|keys| keys.keys[2] = stranger.endorse("r", third.public()).unwrap(),
        &|keys| keys.keys[2] = second.endorse("another", third.public()).unwrap(),
    ];
    let pin = first.public().fingerprint();
    assert_eq!(&Trust::anchored(&honest, pin).unwrap().key, third.public());
    for edit in edits {
        let mut keys = honest.clone();
        edit(&mut keys);
        assert_eq!(trusting(&first).follow(&keys), None);
        assert_eq!(Trust::anchored(&keys, pin), None);
    }
}

#[test]
fn a_pin_is_not_got_round_by_editing_the_saved_trust() {
    let [pinned, next, own] = [(); 3].map(|()| key());
    let pin = pinned.public().fingerprint();
    let saved = |key: &SigningKey, keys: Keys| -> Trust {
        let edited =
            json!({"registry": "r", "device": "d", "key": key.public(), "lineage": keys.keys});
        serde_json::from_value(edited).unwrap()
    };
    assert_eq!(
        saved(&own, published(&[&pinned, &next])).pinned_to(pin),
        None
    );
    let mut unendorsed = published(&[&pinned]);
    unendorsed.keys.push(own.public().clone().into());
    assert_eq!(saved(&own, unendorsed).pinned_to(pin), None);

    let trust = saved(&next, published(&[&own, &pinned, &next]));
    let trust = trust.pinned_to(pin).unwrap();
    assert!(trust.reopen(&lease(&pinned), None).is_ok());
    assert_eq!(
        trust.reopen(&lease(&own), None),
        Err(LeaseError::ForeignKey)
    );
}

#[test]
fn a_ca_is_believed_only_on_the_present_keys_fresh_word() {
    let [retired, present] = [(); 2].map(|()| key());
    let mut keys = published(&[&retired, &present]);
    let trust = trusting(&retired).follow(&keys).unwrap();
    let mut statement = CaStatement::default();
    (statement.nonce, statement.ca) = ("fresh".to_owned(), Some(Digest::of("the CA")));
    for (signer, registry, nonce, ca, is_believed) in [
        (&present, "r", "fresh", Some("the CA"), true),
        (&retired, "r", "fresh", Some("the CA"), false),
        (&present, "another", "fresh", Some("the CA"), false),
        (&present, "r", "a later one", Some("the CA"), false),
        (&present, "r", "fresh", Some("another CA"), false),
        (&present, "r", "fresh", None, false),
    ] {
        keys.ca = ca.map(String::from);
        keys.ca_statement = Some(signer.vouch(registry, &statement).unwrap());
        assert_eq!(trust.ca_statement(&keys, nonce).is_some(), is_believed);
    }
}
