//! The fleet as it stood at one moment: the revision in force, and who was in which group and audience.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use mcp_roster_policy::{Audience, Directory, Server, ServerName, Subject};

use super::{Filter, Result, ReviewError, Reviewer};
use crate::{
    distribution::Snapshot,
    store::{Head, Tenure, patiently},
    tasks::blocking,
};

/// The policy and the devices of one moment, narrowed by a filter.
pub struct Fleet {
    pub at: u64,
    pub snapshot: Arc<Snapshot>,
    pub directory: Directory,
    /// By person, then by host name.
    pub members: Vec<Member>,
    pub audiences: Vec<Audience>,
    places: HashMap<String, usize>,
}

/// One device, as it last was by that moment.
pub struct Member {
    pub id: String,
    pub generation: u64,
    /// Its user, or else its own word for its account, marked as that.
    pub user: Option<String>,
    pub hostname: Option<String>,
    pub groups: Arc<[String]>,
    pub revoked: bool,
    /// When it was enrolled, or last regrouped or revoked.
    pub changed_at: u64,
    /// Its place in [`Fleet::audiences`].
    pub audience: usize,
    /// The same number for all of one person's devices. A device with no user counts as a person.
    pub person: usize,
    /// False for one that had ended, or that the filter admits only as it was earlier.
    pub is_present: bool,
}

impl Reviewer {
    /// The fleet at `filter.at`.
    pub async fn fleet(&self, filter: &Filter) -> Result<Fleet> {
        self.fleet_since(filter, filter.at).await
    }

    /// The same, with the devices that the filter admitted at any time from `since` on.
    pub async fn fleet_since(&self, filter: &Filter, since: u64) -> Result<Fleet> {
        let snapshot = self.snapshot(filter).await?;
        if let Some(name) = &filter.profile
            && !snapshot
                .policy
                .profiles
                .iter()
                .any(|all| all.contains_key(name))
        {
            let revision = snapshot.head.revision;
            let fault = format!("revision {revision} has no profile `{name}`");
            return Err(ReviewError::Malformed(fault));
        }
        let locks = match snapshot.overrides.blocks.is_empty() {
            true => HashMap::new(),
            false => {
                self.contents(snapshot.policy.named_locks().collect())
                    .await?
            }
        };
        let tenures = self.store.tenures(since.min(filter.at), filter.at).await?;
        let filter = filter.clone();
        let fleet = blocking(move || {
            let contents = |digest| locks.get(&digest).map(Arc::as_ref);
            let directory = Directory::new(&snapshot.policy, &snapshot.overrides, contents);
            Fleet::new(snapshot, directory, tenures, &filter)
        });
        Ok(fleet.await)
    }

    /// The revision in force at `filter.at`.
    pub async fn snapshot(&self, filter: &Filter) -> Result<Arc<Snapshot>> {
        let latest = self.distributor.latest().await?;
        if filter.at == filter.now && filter.offset == 0 {
            return Ok(latest);
        }
        let revision = self.store.revision_by(filter.at).await?;
        if revision >= latest.head.revision {
            return Ok(latest);
        }
        let (policy, overrides) = patiently(self.store.content_at(revision)).await?;
        let head = Head {
            revision,
            ..latest.head
        };
        Ok(Arc::new(Snapshot::new(head, policy, overrides)))
    }
}

impl Fleet {
    pub fn revision(&self) -> u64 {
        self.snapshot.head.revision
    }

    /// The place in `members` of the device `id`, unless the filter leaves it out.
    pub fn place(&self, id: &str) -> Option<usize> {
        self.places.get(id).copied()
    }

    /// The wanted servers that `audience` was granted, each at its pin, with its other tools denied.
    pub fn granted(
        &self,
        audience: &Audience,
        is_wanted: impl Fn(&ServerName) -> bool,
    ) -> BTreeMap<&ServerName, Server> {
        let all = self.snapshot.policy.entitlements(&self.directory, audience);
        let wanted = all.into_iter().filter(|(name, _)| is_wanted(name));
        let granted = wanted.filter_map(|(name, it)| Some((name, it.at(self.at).ok()?)));
        granted.collect()
    }

    /// How many people these devices belong to.
    pub fn people<'a>(members: impl IntoIterator<Item = &'a Member>) -> usize {
        let mut is_counted = Vec::new();
        let people = members.into_iter().filter(|member| {
            is_counted.resize(is_counted.len().max(member.person + 1), false);
            !std::mem::replace(&mut is_counted[member.person], true)
        });
        people.count()
    }

    fn new(
        snapshot: Arc<Snapshot>,
        directory: Directory,
        tenures: Vec<Tenure>,
        filter: &Filter,
    ) -> Self {
        let mut parsed: HashMap<String, Arc<[String]>> = HashMap::new();
        let mut audiences: HashMap<Audience, usize> = HashMap::new();
        let mut people: HashMap<String, usize> = HashMap::new();
        let mut members: HashMap<String, Member> = HashMap::with_capacity(tenures.len());
        for tenure in tenures {
            let groups = parsed.entry(tenure.groups.clone());
            let groups =
                groups.or_insert_with_key(|json| serde_json::from_str(json).unwrap_or_default());
            let mut subject = Subject::default();
            (subject.device, subject.user) = (Some(tenure.device.clone()), tenure.user.clone());
            (subject.groups, subject.revoked) = (groups.to_vec(), tenure.revoked);
            let audience = directory.audience(&subject, filter.at);
            let is_admitted = admits(filter, &tenure, groups, &audience);
            if !is_admitted && !members.contains_key(&tenure.device) {
                continue;
            }
            let person = tenure
                .user
                .as_ref()
                .unwrap_or(&tenure.device)
                .to_lowercase();
            let (next_audience, next_person) = (audiences.len(), people.len());
            let claimed = tenure.local_user.map(|name| format!("{name} (unverified)"));
            let member = Member {
                id: tenure.device.clone(),
                generation: tenure.generation,
                user: tenure.user.or(claimed),
                hostname: tenure.hostname,
                groups: groups.clone(),
                revoked: tenure.revoked,
                changed_at: tenure.began_at,
                audience: *audiences.entry(audience).or_insert(next_audience),
                person: *people.entry(person).or_insert(next_person),
                is_present: is_admitted && tenure.ended_at.is_none_or(|end| end > filter.at),
            };
            members.insert(tenure.device, member);
        }
        let mut members = Vec::from_iter(members.into_values());
        members.sort_unstable_by(|a, b| {
            (&a.user, &a.hostname, &a.id).cmp(&(&b.user, &b.hostname, &b.id))
        });
        let mut audiences = Vec::from_iter(audiences);
        audiences.sort_unstable_by_key(|(_, place)| *place);
        Self {
            at: filter.at,
            snapshot,
            directory,
            places: members.iter().map(|it| it.id.clone()).zip(0..).collect(),
            members,
            audiences: audiences
                .into_iter()
                .map(|(audience, _)| audience)
                .collect(),
        }
    }
}

fn admits(filter: &Filter, tenure: &Tenure, groups: &[String], audience: &Audience) -> bool {
    fn among<'a>(wanted: &Option<String>, names: impl IntoIterator<Item = &'a String>) -> bool {
        let mut names = names.into_iter();
        let wanted = wanted.as_deref().map(str::to_lowercase);
        wanted.is_none_or(|wanted| names.any(|name| name.to_lowercase() == wanted))
    }
    among(
        &filter.user,
        tenure.user.as_ref().or(tenure.local_user.as_ref()),
    ) && among(&filter.group, groups)
        && among(
            &filter.device,
            tenure.hostname.iter().chain([&tenure.device]),
        )
        && (filter.profile.as_ref()).is_none_or(|name| audience.profiles().contains(name))
}
