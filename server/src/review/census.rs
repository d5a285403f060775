//! Who is in each audience, so that a question is decided once for all of them.

use std::collections::{HashMap, HashSet};

use mcp_roster_policy::{Audience, Policy, Subject, analysis::Holdings, wire::Crowd};

use super::{Filter, Fleet};

const MOST_NAMES: usize = 10;

/// The machines of a fleet that are present and not revoked, by audience.
pub struct Census<'a> {
    fleet: &'a Fleet,
    /// Each audience with its machines' places in the fleet. One that the policy only foresees has none.
    pub cohorts: Vec<(Audience, Vec<usize>)>,
    /// For each place, that of the same person's first machine.
    firsts: Vec<usize>,
}

impl<'a> Census<'a> {
    pub fn new(fleet: &'a Fleet, filter: &Filter) -> Self {
        let mut cohorts = Vec::from_iter(fleet.audiences.iter().map(|it| (it.clone(), Vec::new())));
        let (mut by_person, mut firsts) = (HashMap::new(), Vec::new());
        for (place, member) in fleet.members.iter().enumerate() {
            firsts.push(*by_person.entry(member.person).or_insert(place));
            if member.is_present && !member.revoked {
                cohorts[member.audience].1.push(place);
            }
        }
        cohorts.retain(|(_, places)| !places.is_empty());
        let mut known = HashSet::<Audience>::from_iter(cohorts.iter().map(|(it, _)| it.clone()));
        for subject in foreseen(fleet, &fleet.snapshot.policy, filter) {
            let audience = fleet.directory.audience(&subject, fleet.at);
            let is_wanted = filter
                .profile
                .iter()
                .all(|name| audience.profiles().contains(name));
            if is_wanted && known.insert(audience.clone()) {
                cohorts.push((audience, Vec::new()));
            }
        }
        Self {
            fleet,
            cohorts,
            firsts,
        }
    }

    pub fn holdings(&self, audience: &Audience) -> Holdings<'a> {
        self.fleet.holdings(audience)
    }

    /// The places of the machines in these cohorts.
    pub fn places(&self, cohorts: &[usize]) -> impl Iterator<Item = usize> {
        cohorts
            .iter()
            .flat_map(|&cohort| self.cohorts[cohort].1.iter().copied())
    }

    /// The profiles that apply in any of these cohorts.
    pub fn profiles(&self, cohorts: &[usize]) -> Vec<&str> {
        let names = cohorts
            .iter()
            .flat_map(|&cohort| self.cohorts[cohort].0.profiles());
        let mut names = Vec::from_iter(names.map(|name| name.as_str()));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The machines at `places`, of which none comes twice.
    pub fn crowd(&self, places: impl IntoIterator<Item = usize>) -> Crowd {
        let (mut crowd, mut is_in) = (Crowd::default(), vec![false; self.firsts.len()]);
        for place in places {
            let was_in = std::mem::replace(&mut is_in[self.firsts[place]], true);
            crowd.people += u64::from(!was_in);
            crowd.machines += 1;
        }
        let named = crowd.people.min(MOST_NAMES as u64);
        let people = self
            .fleet
            .members
            .iter()
            .zip(is_in)
            .filter(|(_, is_in)| *is_in);
        let names =
            people.map(|(it, _)| it.user.as_ref().or(it.hostname.as_ref()).unwrap_or(&it.id));
        crowd.who = names.take(named as usize).cloned().collect();
        if crowd.people > named {
            crowd.who.push(format!("and {} more", crowd.people - named));
        }
        crowd
    }
}

/// Those who could enrol under `policy`, and whom `filter` would admit. A user who has enrolled is left
/// out, since their groups may change what they get.
pub fn foreseen(fleet: &Fleet, policy: &Policy, filter: &Filter) -> Vec<Subject> {
    if filter.user.is_some() || filter.device.is_some() {
        return Vec::new();
    }
    let users = fleet.members.iter().filter(|member| member.is_present);
    let users = users.filter_map(|member| Some(member.user.as_ref()?.to_lowercase()));
    let mut subjects = policy.foreseen();
    if subjects.iter().any(|subject| subject.user.is_some()) {
        let enrolled = HashSet::<String>::from_iter(users);
        subjects.retain(|it| {
            !it.user
                .iter()
                .any(|user| enrolled.contains(&user.to_lowercase()))
        });
    }
    if let Some(wanted) = &filter.group {
        subjects.retain(|it| {
            it.groups
                .iter()
                .any(|group| group.eq_ignore_ascii_case(wanted))
        });
    }
    subjects
}

/// The first few of `names`, and a count of the rest.
pub fn some_of(names: impl IntoIterator<Item = impl ToString>) -> String {
    let mut names = names.into_iter();
    let shown = Vec::from_iter(names.by_ref().take(MOST_NAMES).map(|name| name.to_string()));
    match names.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}
