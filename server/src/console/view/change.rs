//! A change to the policy, as `roster policy plan` has it: its steps and its blast radius.

use maud::{Markup, html};
use mcp_roster_policy::wire::{CompletedTrifecta, Impact, Step};

use super::{
    chart, diff,
    widgets::{ROWS, ago, card, card_with, chips, counted, facts, figure, figures, page_of, table},
};
use crate::{api::Result, console::visit::Visit};

const STEPS: usize = 500;
/// Each comparison may take its time, so a page makes no more than this.
const MOST_COMPARED: usize = 20;

pub fn steps(visit: &Visit, path: &str, steps: &[Step]) -> Result<Markup> {
    let (shown, pages) = page_of(visit, path, steps, STEPS)?;
    let flagged = steps.iter().filter(|step| step.review.is_some()).count();
    let tally = html! {
        span.faint { (counted(steps.len() as u64, "step")) ", " (figure(flagged as u64)) " for security review" }
    };
    let mut turns = 0..MOST_COMPARED;
    let list = html! {
        @for subject in shown.chunk_by(|a, b| a.subject == b.subject) {
            h3.subject { (subject[0].subject) }
            ul.steps { @for step in subject {
                @let rewording = rewording(&step.change).filter(|_| turns.next().is_some());
                li.flagged[step.review.is_some()].narrows[step.narrows] {
                    code { (rewording.map_or(step.change.as_str(), |[place, ..]| place)) }
                    @if let Some(why) = &step.review { span.badge.warn { (why) } }
                    @if step.narrows { span.badge.good { "only takes away" } }
                    @if let Some([_, before, after]) = rewording { div.diff { (diff::reworded(before, after)) } }
                }
            } }
        }
        (pages)
    };
    Ok(card_with("What changes", tally, list))
}

/// Whom it would touch, what they would lose, and which trifectas it would complete.
pub fn blast_radius(impact: Option<&Impact>) -> Markup {
    let Some(impact) = impact else {
        return html! {};
    };
    let (touched, lost, trifectas) = (&impact.touched, &impact.lost_tools, &impact.trifectas);
    let machines = format!("{} of {}", figure(touched.machines), figure(impact.fleet));
    let rows = lost.iter().take(ROWS).map(|lost| {
        [
            html! { code { (lost.server) "/" (lost.tool) } },
            html! { (figure(lost.users.people)) },
            html! { (figure(lost.calls)) },
            ago(&lost.last_used),
        ]
    });
    card(
        "Blast radius",
        html! {
            (figures(&[
                ("People", figure(touched.people), false),
                ("Machines", machines.clone(), false),
                ("Tools in use that go", figure(lost.len() as u64), !lost.is_empty()),
                ("New trifectas", figure(trifectas.len() as u64), !trifectas.is_empty()),
            ]))
            @if touched.machines > 0 {
                (chart::meter(&format!("{machines} machines"), &[("accent", touched.machines), ("rest", impact.fleet.saturating_sub(touched.machines))]))
                p.note { (touched.who.join(", ")) }
            }
            @for it in trifectas { (trifecta(it)) }
            @if !lost.is_empty() {
                h3.subject {
                    "Called in the last " (counted(impact.days, "day")) " by those who would lose them"
                    @if lost.len() > ROWS { ": the " (ROWS) " most called" }
                }
                (table(&["Tool", "#People", "#Calls", "Last used"], rows))
            }
        },
    )
}

fn trifecta(it: &CompletedTrifecta) -> Markup {
    html! {
        div.banner.warn {
            p { strong { "It completes a trifecta for " @match it.holders.people {
                0 => "whoever enrols",
                1 => "1 person",
                people => { (figure(people)) " people" },
            } } }
            (facts(&[
                ("Profiles", chips(&it.profiles)),
                ("Private data", chips(&it.servers.private_data)),
                ("Untrusted content", chips(&it.servers.untrusted_content)),
                ("Outbound", chips(&it.servers.outbound)),
                ("To break it, remove", chips(&it.remove)),
            ]))
        }
    }
}

/// The place and both sides of a step that changes what the model reads, unless the words themselves
/// hold an arrow and leave the split in doubt.
fn rewording(change: &str) -> Option<[&str; 3]> {
    let (place, sides) = change.split_at(change.find(": \"")?);
    let (before, after) = sides[2..].split_once(" -> ")?;
    (place.starts_with("locked ") && !after.contains(" -> ")).then_some([place, before, after])
}
