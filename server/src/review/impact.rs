//! The blast radius of a change: whom it touches, which tools in use it takes, and which trifectas it completes.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use mcp_roster_policy::{
    Audience, Contents, Digest, Directory, ServerName, Subject,
    analysis::{Effect, Trifecta},
    wire::{CompletedTrifecta, Impact, LostTool},
};

use super::{
    DAY, Filter, Fleet, Result, Reviewer, Window,
    census::{Census, foreseen},
};
use crate::{
    clock::{self, rfc3339},
    distribution::Snapshot,
    reports::ledger::Kind,
    store::{Grain, Selection, Sheet, StoreError},
    tasks::blocking,
};

const RECENT_DAYS: u64 = 30;

/// What would be in force after a change.
pub struct Prospect {
    pub snapshot: Arc<Snapshot>,
    /// The blobs of its locks that are not stored yet.
    pub locks: HashMap<Digest, Vec<u8>>,
    /// A device, and the groups that it would have.
    pub regrouping: Option<(String, Vec<String>)>,
}

/// The machines that go from one audience to another, by their places in the fleet.
type Moves = HashMap<(Audience, Audience), Vec<usize>>;

/// Both sides of a change.
struct Study {
    fleet: Arc<Fleet>,
    after: Arc<Snapshot>,
    directory: Directory,
    moves: Moves,
}

impl Reviewer {
    /// What `prospect` would do to the fleet as it is now.
    pub async fn impact(&self, prospect: Prospect) -> Result<Impact> {
        let filter = Filter::everything(clock::now());
        let fleet = self.fleet(&filter).await?;
        let contents = match prospect.snapshot.overrides.blocks.is_empty() {
            true => HashMap::new(),
            false => {
                self.contents(prospect.snapshot.policy.named_locks().collect())
                    .await?
            }
        };
        let everyone = filter.clone();
        let (study, narrowed) = blocking(move || {
            let study = Study::new(fleet, prospect, contents, &everyone)?;
            let effects = study
                .effects()
                .map(|(_, effect, _)| Vec::from_iter(effect.narrowed()));
            let narrowed = BTreeSet::from_iter(effects.flatten()).into_iter().cloned();
            let narrowed = Vec::from_iter(narrowed);
            Ok::<_, StoreError>((study, narrowed))
        })
        .await?;
        let days = RECENT_DAYS.min(self.retention.seconds() / DAY).max(1);
        let window = filter.window((filter.at / DAY + 1).saturating_sub(days) * DAY);
        let servers = Vec::from_iter(narrowed.iter().map(ServerName::as_str));
        let selection = Selection {
            servers: Some(&servers),
            ..Selection::all(window, Grain::Counts)
        };
        let sheets = self.store.sheets(selection).await?;
        let mut impact = blocking(move || study.impact(&filter, window, &sheets)).await;
        impact.days = days;
        Ok(impact)
    }
}

impl Study {
    fn new(
        fleet: Arc<Fleet>,
        prospect: Prospect,
        mut contents: HashMap<Digest, Arc<Contents>>,
        filter: &Filter,
    ) -> std::result::Result<Self, StoreError> {
        let Prospect {
            snapshot: after,
            locks,
            regrouping,
        } = prospect;
        for (digest, blob) in locks.iter().filter(|_| !after.overrides.blocks.is_empty()) {
            let lock = serde_json::from_slice(blob)
                .map_err(|error| StoreError::Unexpected(error.to_string()))?;
            contents.insert(*digest, Arc::new(Contents::of(&lock)));
        }
        let directory = Directory::new(&after.policy, &after.overrides, |it| {
            contents.get(&it).map(Arc::as_ref)
        });
        let mut by_place: HashMap<(usize, Audience), Vec<usize>> = HashMap::new();
        let members = fleet.members.iter().enumerate();
        for (place, member) in members.filter(|(_, it)| it.is_present && !it.revoked) {
            let mut subject = Subject::default();
            (subject.device, subject.user) = (Some(member.id.clone()), member.user.clone());
            subject.groups = match &regrouping {
                Some((id, groups)) if *id == member.id => groups.clone(),
                _ => member.groups.to_vec(),
            };
            let key = (member.audience, directory.audience(&subject, fleet.at));
            by_place.entry(key).or_default().push(place);
        }
        let moves = by_place
            .into_iter()
            .map(|((from, to), places)| ((fleet.audiences[from].clone(), to), places));
        let mut moves = Moves::from_iter(moves);
        for policy in [&fleet.snapshot.policy, &after.policy] {
            for subject in foreseen(&fleet, policy, filter) {
                let [from, to] =
                    [&fleet.directory, &directory].map(|it| it.audience(&subject, fleet.at));
                moves.entry((from, to)).or_default();
            }
        }
        Ok(Self {
            fleet,
            after,
            directory,
            moves,
        })
    }

    /// For each move: the audience that it leads to, what it does, and who makes it.
    fn effects(&self) -> impl Iterator<Item = (&Audience, Effect<'_>, &[usize])> {
        self.moves.iter().map(|((from, to), places)| {
            let before = (&self.fleet.snapshot.policy, &self.fleet.directory, from);
            let after = (&self.after.policy, &self.directory, to);
            (to, Effect::new(before, after, self.fleet.at), &places[..])
        })
    }

    fn impact(&self, filter: &Filter, window: Window, sheets: &[Sheet]) -> Impact {
        let census = Census::new(&self.fleet, filter);
        let effects = Vec::from_iter(self.effects());
        let mut touched = vec![None; self.fleet.members.len()];
        let mut trifectas: BTreeMap<Trifecta, (BTreeSet<String>, Vec<usize>)> = BTreeMap::new();
        for (audience, effect, places) in &effects {
            if !places.is_empty() && effect.touches() {
                places
                    .iter()
                    .for_each(|&place| touched[place] = Some(effect));
            }
            if let Some(trifecta) = effect.completed_trifecta() {
                let (profiles, holders) = trifectas.entry(trifecta).or_default();
                profiles.extend(audience.profiles().iter().map(ToString::to_string));
                holders.extend(*places);
            }
        }
        let trifectas =
            trifectas
                .into_iter()
                .map(|(servers, (profiles, holders))| CompletedTrifecta {
                    profiles: profiles.into_iter().collect(),
                    holders: census.crowd(holders),
                    remove: servers
                        .smallest_removal()
                        .1
                        .iter()
                        .map(ToString::to_string)
                        .collect(),
                    servers,
                });
        let mut impact = Impact::default();
        impact.touched = census.crowd((0..touched.len()).filter(|&place| touched[place].is_some()));
        impact.fleet = self.moves.values().map(|places| places.len() as u64).sum();
        impact.lost_tools = self.lost_tools(&census, &touched, window, sheets);
        impact.trifectas = trifectas.collect();
        impact
            .trifectas
            .sort_by_key(|it| Reverse(it.holders.machines));
        impact
    }

    /// `touched` has the effect on each machine of the fleet, if there is any.
    fn lost_tools(
        &self,
        census: &Census<'_>,
        touched: &[Option<&Effect<'_>>],
        window: Window,
        sheets: &[Sheet],
    ) -> Vec<LostTool> {
        #[derive(Default)]
        struct Use {
            places: Vec<usize>,
            calls: u64,
            last: u64,
        }
        let mut uses: BTreeMap<(&str, &str), Use> = BTreeMap::new();
        for sheet in sheets {
            let Ok(server) = sheet.server.parse::<ServerName>() else {
                continue;
            };
            for (device, lines) in sheet.ledgers() {
                let Some((place, effect)) = self
                    .fleet
                    .place(device)
                    .and_then(|it| Some((it, touched[it]?)))
                else {
                    continue;
                };
                for line in
                    lines.filter(|it| it.kind == Kind::Used && effect.loses(&server, it.name))
                {
                    if let Some(activity) = line.within(window, u32::MAX) {
                        let used = uses.entry((&sheet.server, line.name)).or_default();
                        used.places.push(place);
                        used.calls = used.calls.saturating_add(activity.count);
                        used.last = used.last.max(activity.last);
                    }
                }
            }
        }
        let lost = uses.into_iter().map(|((server, tool), mut used)| {
            used.places.sort_unstable();
            used.places.dedup();
            let mut lost = LostTool::default();
            (lost.server, lost.tool) = (server.to_owned(), tool.to_owned());
            (lost.users, lost.calls, lost.last_used) =
                (census.crowd(used.places), used.calls, rfc3339(used.last));
            lost
        });
        let mut lost = Vec::from_iter(lost);
        lost.sort_by_key(|it| Reverse(it.calls));
        lost
    }
}
