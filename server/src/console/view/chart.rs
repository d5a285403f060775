//! Charts, as SVG. Their width is in percent and their text in pixels, so they fit any screen.

use maud::{Markup, html};

use super::widgets::figure;
use crate::{clock, review::DAY};

const HEIGHT: f64 = 132.0;
/// Room for the top line's label.
const TOP: f64 = 20.0;

/// One colour of a chart. `tone` is a class of the stylesheet.
pub struct Series {
    pub label: &'static str,
    pub tone: &'static str,
    pub values: Vec<u64>,
}

/// A stacked bar for each day from `first_day` on. The newest is on the right.
pub fn daily(name: &str, first_day: u64, series: &[Series]) -> Markup {
    let days = series.first().map_or(0, |first| first.values.len());
    let total = |day: usize| series.iter().map(|one| one.values[day]).sum::<u64>();
    let highest = (0..days).map(total).max().unwrap_or(0);
    let top = ceiling(highest);
    let level = |value: u64| TOP + HEIGHT - HEIGHT * value as f64 / top as f64;
    let across = |days_in: f64| format!("{:.2}%", 100.0 * days_in / days as f64);
    let date = |day: usize| clock::rfc3339(first_day + day as u64 * DAY)[..10].to_owned();
    let about = |day: usize| {
        let parts = series
            .iter()
            .map(|one| format!("{} {}", figure(one.values[day]), one.label.to_lowercase()));
        format!("{}: {}", date(day), Vec::from_iter(parts).join(", "))
    };
    let description = format!(
        "{name} on each of {days} days, at most {}. {}",
        figure(highest),
        about(days - 1)
    );
    html! {
        div.chart {
            svg role="img" aria-label=(description) width="100%" height=(TOP + HEIGHT + 20.0) {
                @for value in [0, top / 2, top] {
                    line x1="0" x2="100%" y1=(level(value)) y2=(level(value)) {}
                    text.scale x="-8" y=(level(value) + 4.0) { (compact(value)) }
                }
                @for day in 0..days { g {
                    title { (about(day)) }
                    rect.slot x=(across(day as f64)) width=(across(1.0)) y=(TOP) height=(HEIGHT) {}
                    @for (place, one) in series.iter().enumerate().filter(|(_, one)| one.values[day] > 0) {
                        @let below: u64 = series[..place].iter().map(|lower| lower.values[day]).sum();
                        @let (bottom, peak) = (level(below), level(below + one.values[day]));
                        rect class=(one.tone) x=(across(day as f64 + 0.14)) width=(across(0.72))
                            y=(format!("{:.1}", peak.min(bottom - 1.0))) height=(format!("{:.1}", (bottom - peak).max(1.0))) {}
                    }
                } }
                text x="0" y=(TOP + HEIGHT + 16.0) { (date(0)) }
                text.scale x="100%" y=(TOP + HEIGHT + 16.0) { "Today" }
            }
        }
    }
}

/// One bar, split among `parts`, each of which is a tone and a number.
pub fn meter(description: &str, parts: &[(&str, u64)]) -> Markup {
    let sum = |parts: &[(&str, u64)]| parts.iter().map(|(_, number)| number).sum::<u64>();
    let share = |number: u64| format!("{:.2}%", 100.0 * number as f64 / sum(parts).max(1) as f64);
    html! {
        svg.meter role="img" aria-label=(description) width="100%" height="12" {
            @for (place, (tone, number)) in parts.iter().enumerate() {
                rect class=(tone) x=(share(sum(&parts[..place]))) width=(share(*number)) height="12" {}
            }
        }
    }
}

/// Each item is a tone, a label and a number.
pub fn legend<'a>(items: impl IntoIterator<Item = (&'a str, &'a str, u64)>) -> Markup {
    html! { ul.legend { @for (tone, label, number) in items { li class=(tone) { (label) " " b { (figure(number)) } } } } }
}

/// The least round, even number that is not below `value`.
fn ceiling(value: u64) -> u64 {
    let unit = 10_u64.pow(value.max(10).ilog10() - 1);
    let steps =
        [2, 4, 6, 8, 10, 12, 16, 20, 30, 40, 50, 60, 80, 100].map(|step| unit.saturating_mul(step));
    steps
        .into_iter()
        .find(|step| *step >= value)
        .unwrap_or(value)
}

fn compact(value: u64) -> String {
    match value {
        ..1_000 => value.to_string(),
        1_000..1_000_000 => format!("{}k", value as f64 / 1e3),
        _ => format!("{}M", value as f64 / 1e6),
    }
}
