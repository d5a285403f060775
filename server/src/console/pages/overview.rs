//! The first page: what needs attention, and how the last month went.

use maud::{Markup, html};

use super::{audit, rollout, shadow};
use crate::{
    api::Result,
    clock,
    console::{
        session::Session,
        view::{
            Page, Section,
            chart::{self, Series},
            widgets::{ago, brief, card, card_with, counted, empty, figure},
        },
        visit::Reply,
    },
    review::{DAY, Window},
    store::{AuditFilter, AuditLine, DailyCount},
};

const DAYS: u64 = 30;
const RECENT: usize = 5;

/// The whole fleet's counts, from `since` on.
struct Month {
    since: u64,
    counts: Vec<DailyCount>,
}

pub async fn show(session: &Session) -> Result<Reply> {
    let (store, now) = (session.store(), clock::now());
    let since = (now / DAY + 1 - DAYS) * DAY;
    let small = async {
        let counts = store.daily_counts(Window { since, at: now }, None).await?;
        let recent = store
            .audit_lines(&AuditFilter::default(), u64::MAX, RECENT)
            .await?;
        Result::Ok((Month { since, counts }, recent, store.waiting().await?))
    };
    let (drift, shadows, (month, recent, waiting)) = tokio::try_join!(
        rollout::ask(session, 1, None),
        shadow::survey(session),
        small
    )?;
    let current = session.registry.distributor.latest().await?;
    let (policy, blocks) = (&current.policy, current.overrides.blocks.len() as u64);
    let (machines, unapproved) = (rollout::total(&drift, "machines"), shadows.unapproved());
    let tiles = [
        (
            "/console/inbox",
            "In the inbox",
            waiting,
            "Requests and proposals".to_owned(),
            waiting > 0,
        ),
        (
            "/console/shadow",
            "Shadow servers",
            unapproved,
            format!("On {}", counted(shadows.machines, "machine")),
            unapproved > 0,
        ),
        (
            "/console/servers",
            "Approved servers",
            policy.servers.len() as u64,
            format!("{} in force", counted(blocks, "block")),
            false,
        ),
        (
            "/console/devices",
            "Machines",
            machines,
            format!("{} out of step", figure(drift.findings)),
            false,
        ),
    ];
    let more = |path: &str, label: &str| html! { a href=(session.link(path)) { (label) } };
    Page::of(Section::Overview)
        .lead(format!("Revision {}, in {} mode. Charts cover {DAYS} days, in UTC.", current.head.revision, policy.settings.mode))
        .body(html! {
            @if policy.servers.is_empty() || machines == 0 { (first_steps(session, !policy.servers.is_empty(), machines > 0)) }
            div.tiles { @for (path, label, number, detail, needs_attention) in tiles {
                a.card.attention[needs_attention] href=(session.link(path)) { span { (label) } strong { (figure(number)) } small { (detail) } }
            } }
            div.halves {
                (card_with("Rollout", more("/console/rollout", "Details"), html! { (rollout::progress(&drift)) (month.rollout()) }))
                (card_with("Recent activity", more("/console/audit", "Audit log"), html! {
                    ul.feed { @for line in &recent { li {
                        div { (audit::action(session, line)) small { (line.actor) " · " (brief(&subject(line))) } }
                        (ago(&clock::rfc3339(line.at)))
                    } } }
                }))
                (card_with("Tool calls", more("/console/review/who", "By server"), month.calls()))
                (card("Refusals", month.refusals()))
            }
        })
}

impl Month {
    fn series(
        &self,
        label: &'static str,
        tone: &'static str,
        kind: &str,
        outcomes: &[&str],
    ) -> Series {
        let mut values = vec![0; DAYS as usize];
        for count in &self.counts {
            if count.kind == kind && outcomes.contains(&count.outcome.as_str()) {
                values[((count.day - self.since) / DAY) as usize] += count.total;
            }
        }
        Series {
            label,
            tone,
            values,
        }
    }

    fn rollout(&self) -> Markup {
        let current = self.series("Current", "good", "device", &["current"]);
        let mut behind = self.series("Behind", "warn", "device", &["reporting"]);
        let has_reports = behind.values.iter().any(|number| *number > 0);
        for (reporting, current) in behind.values.iter_mut().zip(&current.values) {
            *reporting = reporting.saturating_sub(*current);
        }
        html! { @if has_reports {
            h3.subject { "Machines that reported each day" }
            (chart::daily("Machines that reported", self.since, &[current, behind]))
        } }
    }

    fn calls(&self) -> Markup {
        let series = [
            self.series("Allowed", "accent", "call", &["allowed"]),
            self.series("After asking", "teal", "call", &["asked"]),
            self.series("Audit mode", "warn", "call", &["audited"]),
        ];
        let nothing = empty(
            "No calls yet",
            "They appear once a host runs a server through Roster. This puts a machine's servers behind it:",
            Some("roster adopt"),
        );
        self.chart("Tool calls", &series).unwrap_or(nothing)
    }

    fn refusals(&self) -> Markup {
        let series = [
            self.series("Not granted", "bad", "call", &["denied"]),
            self.series(
                "By a rule or the user",
                "warn",
                "call",
                &["refused", "declined"],
            ),
            self.series("Definition changed", "accent", "call", &["withheld"]),
            self.series("By a guard", "teal", "guard", &["denied", "refused"]),
        ];
        let nothing = empty(
            "Nothing was refused",
            "Calls that the policy or a guard stops are counted here.",
            None,
        );
        self.chart("Refusals", &series).unwrap_or(nothing)
    }

    /// None if there is nothing to draw.
    fn chart(&self, name: &str, series: &[Series]) -> Option<Markup> {
        let sums = series
            .iter()
            .map(|one| (one.tone, one.label, one.values.iter().sum::<u64>()));
        let total: u64 = sums.clone().map(|(.., sum)| sum).sum();
        (total > 0).then(|| {
            html! {
                p.headline { strong { (figure(total)) } " " span.faint { "in " (DAYS) " days" } }
                (chart::daily(name, self.since, series))
                (chart::legend(sums.filter(|(.., sum)| *sum > 0)))
            }
        })
    }
}

/// What a row is about. A request or a proposal has only its number as its target.
fn subject(line: &AuditLine) -> String {
    match line.action.split_once('.') {
        _ if !line.summary.is_empty() => line.summary.clone(),
        Some((kind @ ("request" | "proposal"), _)) => format!("{kind} {}", line.target),
        _ => line.target.clone(),
    }
}

fn first_steps(session: &Session, has_policy: bool, has_machines: bool) -> Markup {
    let sign_in = format!(
        "roster admin login {} [--ca ca.pem] --token-file admin.token",
        session.registry.public_url
    );
    let steps = [
        (
            "Publish a policy",
            has_policy,
            format!("{sign_in}\nroster policy apply roster.yaml"),
        ),
        (
            "Enrol a machine",
            has_machines,
            "roster admin invite --user NAME\nroster enroll INVITE".to_owned(),
        ),
        (
            "Put its servers behind Roster",
            false,
            "roster scan\nroster adopt".to_owned(),
        ),
    ];
    card(
        "Get started",
        html! {
            ol.start { @for (title, is_done, commands) in steps {
                li { strong { (title) } @if is_done { " " span.badge.good { "done" } } pre { (commands) } }
            } }
        },
    )
}
