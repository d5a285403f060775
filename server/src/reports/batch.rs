//! A device's report, made fit to store: its times on the registry's clock, and its texts bounded.

use mcp_roster_policy::report::{Event, Fact, Report, Run, Sighting};

/// Seconds by which clocks may differ before the machine's is taken to be wrong. A request takes some too.
const SKEW: u64 = 120;
const LONGEST_TEXT: usize = 256;
const LONGEST_REFUSAL: usize = 500;
const MOST_VARIABLES: usize = 200;
const MOST_RUNNING: usize = 200;
const LARGEST_COUNT: u32 = 1_000_000;

pub struct Batch {
    pub device: String,
    pub id: String,
    pub received_at: u64,
    pub events: Vec<Event>,
}

impl Batch {
    pub fn new(device: &str, report: Report, now: u64) -> Self {
        let Report {
            id,
            sent_at,
            mut events,
        } = report;
        for event in &mut events {
            if sent_at.abs_diff(now) > SKEW {
                event.at = now.saturating_sub(sent_at.saturating_sub(event.at));
            }
            event.at = event.at.min(now);
            bound(&mut event.fact);
        }
        Self {
            device: device.to_owned(),
            id,
            received_at: now,
            events,
        }
    }
}

fn bound(fact: &mut Fact) {
    match fact {
        Fact::Standing {
            refusal,
            running,
            agent,
            ..
        } => {
            refusal
                .iter_mut()
                .for_each(|text| cut(text, LONGEST_REFUSAL));
            texts([agent]);
            let runs = std::mem::take(running).into_iter().take(MOST_RUNNING);
            running.extend(runs.map(|mut run| {
                bound_run(&mut run);
                run
            }));
        }
        Fact::Launch { run, .. } | Fact::Stop { run, .. } => bound_run(run),
        Fact::Call {
            server,
            tool,
            count,
            ..
        } => {
            server.make_ascii_lowercase();
            texts([server, tool]);
            *count = (*count).clamp(1, LARGEST_COUNT);
        }
        Fact::Drift { tool, .. } => texts(tool),
        Fact::Guard {
            guard, host, tool, ..
        } => texts([guard, host, tool]),
        Fact::Stray { seen, .. } | Fact::Rewrite { seen } => bound_sighting(seen),
        Fact::Inventory { entries, .. } => entries.iter_mut().for_each(bound_sighting),
        _ => {}
    }
}

fn bound_run(run: &mut Run) {
    texts(
        [&mut run.kind, &mut run.version]
            .into_iter()
            .chain(&mut run.identifier),
    );
    let names = std::mem::take(&mut run.variables)
        .into_iter()
        .take(MOST_VARIABLES);
    run.variables.extend(names.map(|mut name| {
        cut(&mut name, LONGEST_TEXT);
        name
    }));
}

fn bound_sighting(seen: &mut Sighting) {
    texts([
        &mut seen.host,
        &mut seen.file,
        &mut seen.name,
        &mut seen.kind,
        &mut seen.verdict,
    ]);
    texts(seen.identifier.iter_mut().chain(&mut seen.version));
}

fn texts<'a>(texts: impl IntoIterator<Item = &'a mut String>) {
    texts.into_iter().for_each(|text| cut(text, LONGEST_TEXT));
}

/// PostgreSQL stores no NUL, and the other three divide a ledger.
fn cut(text: &mut String, longest: usize) {
    const RESERVED: [char; 4] = ['\0', '\t', '\n', '\u{1e}'];
    if let Some((end, _)) = text.char_indices().nth(longest) {
        text.truncate(end);
    }
    if text.contains(RESERVED) {
        *text = text.replace(RESERVED, "\u{fffd}");
    }
}
