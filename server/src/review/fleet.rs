//! The fleet as it stood at one moment: the revision in force, and who was in which group and audience.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashMapExt};
use mcp_roster_policy::{Audience, Directory, Subject, analysis::Holdings};
use tokio::sync::OnceCell;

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

/// The fleets that have been read for one request, by `since`. Its questions are about the same devices and moment.
#[derive(Default)]
pub struct Fleets(Mutex<HashMap<u64, Arc<OnceCell<Arc<Fleet>>>>>);

impl Reviewer {
    /// The fleet at `filter.at`.
    pub async fn fleet(&self, filter: &Filter) -> Result<Arc<Fleet>> {
        self.fleet_since(filter, filter.at).await
    }

    /// The same, with the devices that the filter admitted at any time from `since` on.
    pub async fn fleet_since(&self, filter: &Filter, since: u64) -> Result<Arc<Fleet>> {
        let place = {
            let mut fleets = filter
                .fleets
                .0
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            fleets.entry(since).or_default().clone()
        };
        let read = || self.read_fleet(filter, since);
        place.get_or_try_init(read).await.cloned()
    }

    async fn read_fleet(&self, filter: &Filter, since: u64) -> Result<Arc<Fleet>> {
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
        let locks = async {
            match snapshot.overrides.blocks.is_empty() {
                true => Ok(Default::default()),
                false => self.contents(snapshot.policy.named_locks().collect()).await,
            }
        };
        let (locks, tenures) =
            tokio::join!(locks, self.store.tenures(since.min(filter.at), filter.at));
        let (locks, tenures, filter) = (locks?, tenures?, filter.clone());
        let fleet = blocking(move || {
            let contents = |digest| locks.get(&digest).map(Arc::as_ref);
            let directory = Directory::new(&snapshot.policy, &snapshot.overrides, contents);
            Ok(Arc::new(Fleet::new(
                snapshot,
                directory,
                tenures.all()?,
                &filter,
            )))
        });
        fleet.await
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

    /// The servers that `audience` was granted.
    pub fn holdings(&self, audience: &Audience) -> Holdings<'_> {
        let policy = &self.snapshot.policy;
        policy.holdings(&self.directory, audience, self.at)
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
        tenures: Vec<Tenure<'_>>,
        filter: &Filter,
    ) -> Self {
        let mut parsed: HashMap<&str, Arc<[String]>> = HashMap::new();
        let mut audiences: HashMap<Audience, usize> = HashMap::new();
        let mut people: HashMap<String, usize> = HashMap::with_capacity(tenures.len());
        let mut places: HashMap<String, usize> = HashMap::with_capacity(tenures.len());
        let mut members: Vec<Member> = Vec::with_capacity(tenures.len());
        for tenure in tenures {
            let groups = parsed.entry(tenure.groups);
            let groups =
                groups.or_insert_with_key(|json| serde_json::from_str(json).unwrap_or_default());
            let mut subject = Subject::default();
            subject.device = Some(tenure.device.to_owned());
            subject.user = tenure.user.map(str::to_owned);
            (subject.groups, subject.revoked) = (groups.to_vec(), tenure.revoked);
            let audience = directory.audience(&subject, filter.at);
            let is_admitted = admits(filter, &tenure, groups, &audience);
            let earlier = places.get(tenure.device).copied();
            if !is_admitted && earlier.is_none() {
                continue;
            }
            let person = tenure.user.unwrap_or(tenure.device).to_lowercase();
            let (next_audience, next_person) = (audiences.len(), people.len());
            let claimed = || Some(format!("{} (unverified)", tenure.local_user?));
            let member = Member {
                id: tenure.device.to_owned(),
                generation: tenure.generation,
                user: subject.user.or_else(claimed),
                hostname: tenure.hostname.map(str::to_owned),
                groups: groups.clone(),
                revoked: tenure.revoked,
                changed_at: tenure.began_at,
                audience: *audiences.entry(audience).or_insert(next_audience),
                person: *people.entry(person).or_insert(next_person),
                is_present: is_admitted && tenure.ended_at.is_none_or(|end| end > filter.at),
            };
            match earlier {
                Some(place) => members[place] = member,
                None => {
                    places.insert(member.id.clone(), members.len());
                    members.push(member);
                }
            }
        }
        members.sort_unstable_by(|a, b| {
            (&a.user, &a.hostname, &a.id).cmp(&(&b.user, &b.hostname, &b.id))
        });
        for (place, member) in members.iter().enumerate() {
            *places.get_mut(&member.id).expect("each has a place") = place;
        }
        let mut audiences = Vec::from_iter(audiences);
        audiences.sort_unstable_by_key(|(_, place)| *place);
        Self {
            at: filter.at,
            snapshot,
            directory,
            places,
            members,
            audiences: audiences
                .into_iter()
                .map(|(audience, _)| audience)
                .collect(),
        }
    }
}

fn admits(filter: &Filter, tenure: &Tenure<'_>, groups: &[String], audience: &Audience) -> bool {
    fn among<'a>(wanted: &Option<String>, names: impl IntoIterator<Item = &'a str>) -> bool {
        let mut names = names.into_iter();
        let wanted = wanted.as_deref().map(str::to_lowercase);
        wanted.is_none_or(|wanted| names.any(|name| name.to_lowercase() == wanted))
    }
    among(&filter.user, tenure.user.or(tenure.local_user))
        && among(&filter.group, groups.iter().map(String::as_str))
        && among(
            &filter.device,
            tenure.hostname.into_iter().chain([tenure.device]),
        )
        && (filter.profile.as_ref()).is_none_or(|name| audience.profiles().contains(name))
}
