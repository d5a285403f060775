//! The trifecta and its smallest removal, held to a model that tries every removal.

use mcp_roster_policy::{Directory, Overrides, Policy, Subject, analysis::Trifecta};
use proptest::{collection::vec, prelude::*};
use serde_json::{Map, Value, json};

const RISKS: [&str; 3] = ["private_data", "untrusted_content", "outbound"];
const ALL_RISKS: u8 = 0b111;

/// One server: a bit for each risk, and how the profiles treat it. It has one tool, which writes.
#[derive(Clone, Copy, Debug)]
struct Case {
    risks: u8,
    grant: Option<&'static str>,
    is_denied: bool,
}

fn case() -> impl Strategy<Value = Case> {
    let grant = prop_oneof![5 => Just(Some("all")), 1 => Just(Some("read")), 1 => Just(None)];
    (0..=ALL_RISKS, grant, prop::bool::weighted(0.1)).prop_map(|(risks, grant, is_denied)| Case {
        risks,
        grant,
        is_denied,
    })
}

proptest! {
    #[test]
    fn no_removal_that_breaks_a_trifecta_is_smaller(cases in vec(case(), 0..10)) {
        // `removed` has a bit for each server.
        let is_whole = |removed: u32| {
            let left = cases.iter().enumerate().filter(|(place, _)| removed >> place & 1 == 0);
            let usable = left.filter(|(_, it)| it.grant == Some("all") && !it.is_denied);
            usable.fold(0, |risks, (_, it)| risks | it.risks) == ALL_RISKS
        };
        let found = trifecta(&cases, &[]);
        prop_assert_eq!(found.is_some(), is_whole(0));
        if let Some(found) = found {
            let removal = Vec::from_iter(found.smallest_removal().1.iter().map(ToString::to_string));
            let breaking = (0..1_u32 << cases.len()).filter(|&removed| !is_whole(removed));
            prop_assert_eq!(Some(removal.len() as u32), breaking.map(u32::count_ones).min());
            prop_assert_eq!(trifecta(&cases, &removal), None);
        }
    }
}

/// That of everyone, once a profile also denies `removed`.
fn trifecta(cases: &[Case], removed: &[String]) -> Option<Trifecta> {
    let (mut servers, mut grants, mut denied) = (Map::new(), Map::new(), removed.to_vec());
    for (place, case) in cases.iter().enumerate() {
        let name = format!("s{place}");
        let risks = (0..3).filter(|bit| case.risks >> bit & 1 == 1);
        let risks = Value::from_iter(risks.map(|bit| RISKS[bit]));
        let entry =
            json!({"npm": name, "version": "1.0.0", "risk": risks, "tools": {"act": "write"}});
        servers.insert(name.clone(), entry);
        grants.extend(case.grant.map(|grant| (name.clone(), json!(grant))));
        denied.extend(case.is_denied.then_some(name));
    }
    let profiles = json!({"gives": {"servers": grants}, "takes": {"deny": denied}});
    let policy: Policy =
        serde_json::from_value(json!({"servers": servers, "profiles": profiles})).unwrap();
    let directory = Directory::new(&policy, &Overrides::default(), |_| None);
    let audience = directory.audience(&Subject::default(), 0);
    Trifecta::of(&policy.holdings(&directory, &audience, 0))
}
