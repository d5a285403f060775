//! Decides when this process syncs. All times are on the wall clock, so that sleep counts.

use super::{
    Standing,
    journal::{Claim, Failure},
};
use crate::clock::{Millis, SECOND};

/// How long the registry holds a poll: under the 60 s after which many proxies cut an idle request.
pub const POLL: Millis = 30 * SECOND;
/// How late the process whose turn it is may be, before another steps in.
pub const GRACE: Millis = 5 * SECOND;

const FIRST_BACKOFF: Millis = SECOND;
const LONGEST_BACKOFF: Millis = 60 * SECOND;
const LONGEST_RETRY_AFTER: Millis = 300 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Sync,
    LongPoll,
    RestUntil(Millis),
}

/// This process's part in syncing.
#[derive(Clone, Copy, Debug)]
pub struct Role {
    pub id: u32,
    pub holds_lock: bool,
    /// From 0 to 1, drawn once, so that a fleet does not sync in step.
    pub jitter: f64,
}

pub fn next(standing: &Standing, role: Role, now: Millis) -> Step {
    let journal = &standing.journal;
    let claim = live_claim(standing, now);
    let leads = role.holds_lock || claim.is_some_and(|claim| claim.owner == role.id);
    let push = standing
        .policy
        .as_ref()
        .is_some_and(|policy| policy.settings().push);
    let synced_at = synced_at(standing, now);

    let due = match (&journal.failure, synced_at) {
        (Some(failure), _) => retry_at(failure, now) + if leads { 0 } else { GRACE },
        // Another process's poll will never bring what this one lacks.
        (None, _) if standing.is_behind() => return Step::Sync,
        (None, None) => now,
        (None, Some(at)) if push => at + if leads { 0 } else { GRACE },
        (None, Some(at)) => recheck_at(
            standing,
            at,
            if leads { 0.8 + 0.1 * role.jitter } else { 0.95 },
        ),
    };
    let due = claim
        .filter(|_| !leads)
        .map_or(due, |claim| due.max(claim.until));
    if due > now {
        return Step::RestUntil(due);
    }
    // A poll confirms nothing until it ends, so it only follows a recent answer.
    let recent =
        journal.failure.is_none() && synced_at.is_some_and(|at| now - at <= POLL + 2 * GRACE);
    if push && recent {
        Step::LongPoll
    } else {
        Step::Sync
    }
}

/// Whether a launch may skip its sync, given that some process holds the sync lock.
pub fn poll_proves_current(standing: &Standing, now: Millis) -> bool {
    let polling = live_claim(standing, now).is_some_and(|claim| claim.long_poll);
    let valid = standing.policy.as_ref().is_some_and(|policy| {
        policy.settings().push && now < policy.lease().claims().expires_at * SECOND
    });
    polling && valid && standing.journal.failure.is_none() && !standing.is_behind()
}

/// Whether a machine that has just woken must sync before it serves a call.
pub fn is_stale(standing: &Standing, now: Millis) -> bool {
    match (&standing.policy, synced_at(standing, now)) {
        (Some(policy), _) if policy.settings().push => !poll_proves_current(standing, now),
        (Some(_), Some(at)) => now >= recheck_at(standing, at, 0.8),
        _ => true,
    }
}

/// The wait after `count` failures in a row. It is jittered at the cap too, so that a fleet does
/// not return from an outage all at once.
pub fn backoff(count: u32, retry_after: Option<u64>, jitter: f64) -> Millis {
    let ceiling = (FIRST_BACKOFF << count.saturating_sub(1).min(16)).min(LONGEST_BACKOFF);
    let asked = retry_after.map_or(0, |seconds| {
        seconds.saturating_mul(SECOND).min(LONGEST_RETRY_AFTER)
    });
    asked + (ceiling as f64 * (0.5 + 0.5 * jitter)) as Millis
}

/// `share` of the way to the next re-check, which comes in time to renew a short lease too.
fn recheck_at(standing: &Standing, synced_at: Millis, share: f64) -> Millis {
    let interval = standing.policy.as_ref().map_or(0, |policy| {
        let settings = policy.settings();
        (settings.recheck.seconds() * SECOND).min(settings.valid_for.seconds() * SECOND / 2)
    });
    synced_at + (interval as f64 * share) as Millis
}

// A time too far ahead was written before the clock was set back, and is not waited for.

fn synced_at(standing: &Standing, now: Millis) -> Option<Millis> {
    standing.journal.synced_at.filter(|&at| at <= now)
}

fn retry_at(failure: &Failure, now: Millis) -> Millis {
    if failure.retry_at > now + LONGEST_RETRY_AFTER + LONGEST_BACKOFF {
        0
    } else {
        failure.retry_at
    }
}

fn live_claim(standing: &Standing, now: Millis) -> Option<&Claim> {
    standing
        .journal
        .claim
        .as_ref()
        .filter(|claim| now < claim.until && claim.until <= now + POLL + GRACE)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Millis = 3_600 * SECOND;
    const START: Millis = 1_000 * HOUR;
    const HOLDER: Role = Role {
        id: 1,
        holds_lock: true,
        jitter: 1.0,
    };
    const OTHER: Role = Role {
        id: 2,
        holds_lock: false,
        jitter: 0.0,
    };

    fn synced(settings: &str) -> Standing {
        Standing::example(&format!("settings: {{{settings}}}\nservers: {{}}"), START)
    }

    fn polled_by(owner: u32) -> Standing {
        let mut standing = synced("");
        standing.journal.claim = Some(Claim {
            owner,
            until: START + POLL + GRACE,
            long_poll: true,
        });
        standing
    }

    #[test]
    fn without_push_every_process_has_synced_by_the_recheck() {
        let standing = synced("push: false");
        for role in [
            HOLDER,
            Role {
                jitter: 0.0,
                ..HOLDER
            },
            OTHER,
        ] {
            let Step::RestUntil(due) = next(&standing, role, START + HOUR) else {
                panic!("{role:?} did not rest")
            };
            assert!((START + 19 * HOUR..START + 24 * HOUR).contains(&due));
            assert_eq!(next(&standing, role, due), Step::Sync);
        }
        assert!(!is_stale(&standing, START + 12 * HOUR));
        assert!(is_stale(&standing, START + 24 * HOUR));
    }

    #[test]
    fn a_short_lease_is_renewed_before_it_ends() {
        assert_eq!(
            next(
                &synced("push: false, valid_for: 1h"),
                OTHER,
                START + HOUR / 2
            ),
            Step::Sync
        );
    }

    #[test]
    fn one_process_polls_and_another_steps_in_when_it_stalls() {
        let lapse = START + POLL + GRACE;
        assert_eq!(next(&synced(""), HOLDER, START), Step::LongPoll);
        assert_eq!(
            next(&synced(""), OTHER, START),
            Step::RestUntil(START + GRACE)
        );
        assert_eq!(
            next(&polled_by(1), OTHER, START + SECOND),
            Step::RestUntil(lapse)
        );
        assert_eq!(next(&polled_by(1), OTHER, lapse), Step::LongPoll);
        assert_eq!(next(&polled_by(2), OTHER, START + SECOND), Step::LongPoll);
        assert_eq!(next(&polled_by(2), HOLDER, START + SECOND), Step::LongPoll);
    }

    #[test]
    fn a_poll_proves_nothing_after_a_sleep_or_a_failure() {
        let mut standing = polled_by(1);
        assert!(poll_proves_current(&standing, START + SECOND));
        assert!(!poll_proves_current(&standing, START + HOUR));
        assert_eq!(next(&standing, HOLDER, START + HOUR), Step::Sync);
        standing.journal.failure = Some(Failure {
            since: START,
            count: 1,
            cause: String::new(),
            refused: false,
            suspended: false,
            rejected: false,
            retry_at: START + 2 * SECOND,
        });
        assert!(!poll_proves_current(&standing, START + SECOND));
        assert_eq!(
            next(&standing, HOLDER, START + SECOND),
            Step::RestUntil(START + 2 * SECOND)
        );
        assert_eq!(next(&standing, HOLDER, START + 2 * SECOND), Step::Sync);
    }

    #[test]
    fn a_clock_set_back_does_not_put_off_the_next_sync() {
        assert_eq!(
            next(&synced("push: false"), HOLDER, START - HOUR),
            Step::Sync
        );
        assert_eq!(next(&polled_by(1), OTHER, START - HOUR), Step::Sync);
    }

    #[test]
    fn backoff_grows_is_jittered_at_the_cap_and_heeds_the_registry() {
        assert_eq!(
            [1, 2, 3, 99].map(|count| backoff(count, None, 1.0)),
            [1_000, 2_000, 4_000, 60_000]
        );
        assert_eq!(backoff(99, None, 0.0), 30_000);
        assert_eq!(
            [Some(20), Some(u64::MAX)].map(|asked| backoff(1, asked, 0.0)),
            [20_500, 300_500]
        );
    }
}
