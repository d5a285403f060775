//! Figures as Markdown, each beside its target.

use crate::quantile;

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

impl Target {
    /// Two cells: `figure`, and this target with whether the figure meets it.
    pub fn beside(self, figure: f64) -> String {
        let (words, bound, is_met) = match self {
            Self::AtMost(bound) => ("at most", bound, figure <= bound),
            Self::AtLeast(bound) => ("at least", bound, figure >= bound),
        };
        let verdict = if is_met { "met" } else { "**missed**" };
        let decimals = if figure < 10.0 { 2 } else { 1 };
        format!("{figure:.decimals$} | {words} {bound}: {verdict}")
    }
}

/// Starts a table. `columns` are separated by ` | `.
pub fn heading(columns: &str) {
    let rule = "|---".repeat(columns.split(" | ").count());
    println!("\n| {columns} |\n{rule}|");
}

/// Each contestant's medians. They take turns within each round, so that a drift in the machine's speed
/// falls on all alike.
pub fn interleaved<const CONTESTANTS: usize, const FIGURES: usize>(
    rounds: usize,
    mut measure: impl FnMut(usize) -> [f64; FIGURES],
) -> [[f64; FIGURES]; CONTESTANTS] {
    let mut samples = [const { Vec::new() }; CONTESTANTS];
    for round in 0..rounds {
        for contestant in (0..CONTESTANTS).map(|turn| (round + turn) % CONTESTANTS) {
            samples[contestant].push(measure(contestant));
        }
    }
    samples.map(|rounds| {
        std::array::from_fn(|figure| {
            quantile(&Vec::from_iter(rounds.iter().map(|all| all[figure])), 0.5)
        })
    })
}
