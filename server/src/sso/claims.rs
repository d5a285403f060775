//! Reads a person out of the provider's claims. What cannot be read in full is refused, since a
//! group left out could be the one that a profile denies.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Settings;
use crate::{
    auth::{Label, PersonId, Role},
    store::Person,
};

const MOST_GROUPS: usize = 1_000;

/// Whether `claims` leave nothing to ask the user-info endpoint.
pub fn suffice(claims: &Value, settings: &Settings) -> bool {
    let needed = [&settings.user_claim, &settings.groups_claim];
    needed.iter().all(|name| claim(claims, name).is_some())
}

/// The person, or why they cannot be told, as the end of a sentence about the provider.
pub fn person(issuer: &str, claims: &Value, settings: &Settings) -> Result<Person, String> {
    let (user_claim, groups_claim) = (&settings.user_claim, &settings.groups_claim);
    let subject = label(&claims["sub"]).ok_or("it gave no usable `sub`")?;
    let name = claim(claims, user_claim).and_then(label).ok_or_else(|| {
        format!("it gave no usable `{user_claim}`, which is the claim in --oidc-user-claim")
    })?;
    let verified = &claims["email_verified"];
    if user_claim == "email" && (verified == false || verified == "false") {
        return Err("it has not verified your email address".to_owned());
    }
    if claims["_claim_names"].get(groups_claim).is_some() || claims["hasgroups"] == true {
        return Err("it left your groups out because they are too many".to_owned());
    }
    let listed = match claim(claims, groups_claim) {
        Some(Value::Array(groups)) => groups,
        Some(one) => std::slice::from_ref(one),
        // Providers leave out a list that is empty.
        None => &[],
    };
    let groups: Option<BTreeSet<String>> = listed.iter().map(label).collect();
    let groups = groups
        .filter(|groups| groups.len() <= MOST_GROUPS)
        .ok_or_else(|| {
            format!("its `{groups_claim}` is not a list of at most {MOST_GROUPS} names")
        })?;
    let has = |role: &Role| {
        let mut rules = settings.roles.iter();
        rules.any(|rule| rule.role == *role && groups.contains(rule.group.as_str()))
    };
    let roles = Role::ALL
        .into_iter()
        .filter(has)
        .map(|role| role.to_string());
    Ok(Person {
        identity: PersonId::subject(issuer, &subject).as_str().to_owned(),
        name,
        roles: roles.collect(),
        groups: groups.into_iter().collect(),
    })
}

/// Whether `person` belongs to the organisation.
pub fn is_allowed(person: &Person, settings: &Settings) -> bool {
    let is_member = |group: &Label| person.groups.iter().any(|own| own == group.as_str());
    settings.allowed_groups.is_empty() || settings.allowed_groups.iter().any(is_member)
}

fn claim<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    let found = claims.get(name).or_else(|| claims.pointer(name));
    found.filter(|value| !value.is_null())
}

fn label(value: &Value) -> Option<String> {
    let text = value.as_str()?;
    text.parse::<Label>().is_ok().then(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};
    use serde_json::json;

    use super::*;

    fn read(flags: &str, mut claims: Value) -> Result<Person, String> {
        let line = format!("x --oidc-issuer https://i --oidc-client-id c {flags}");
        let command = Settings::augment_args(Command::new("x"));
        let matches = command.get_matches_from(line.split_whitespace());
        (claims["sub"], claims["email"]) = (json!("7"), json!("ada@example.com"));
        person(
            "https://i",
            &claims,
            &Settings::from_arg_matches(&matches).unwrap(),
        )
    }

    #[test]
    fn groups_give_roles_wherever_the_provider_keeps_them() {
        let roles = "--oidc-role sec=Approver,ops=publisher,OPS=admin";
        let ada = read(roles, json!({"groups": ["sec", "ops", "sec"]})).unwrap();
        assert_eq!(ada.identity, "oidc:https://i#7");
        assert_eq!(ada.groups, ["ops", "sec"]);
        assert_eq!(ada.roles, ["publisher", "approver"]);
        for (claim, claims) in [
            ("/realm/roles", json!({"realm": {"roles": ["ops"]}})),
            (
                "https://example.com/team",
                json!({"https://example.com/team": "ops"}),
            ),
        ] {
            let flags = format!("--oidc-groups-claim {claim}");
            assert_eq!(read(&flags, claims).unwrap().groups, ["ops"]);
        }
    }

    #[test]
    fn claims_in_doubt_make_no_person() {
        for claims in [
            json!({"email_verified": false}),
            json!({"email_verified": "false"}),
            json!({"_claim_names": {"groups": "src1"}}),
            json!({"groups": ["ok", 5]}),
            json!({"groups": ["a\u{1b}[2J"]}),
            json!({"groups": Vec::from_iter((0..=MOST_GROUPS).map(|n| n.to_string()))}),
        ] {
            assert!(read("", claims.clone()).is_err(), "{claims}");
        }
        assert!(read("--oidc-user-claim upn", json!({})).is_err());
    }
}
