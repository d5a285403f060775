//! Roster beside its yardsticks, in one run. `scripts/bench` runs it.

#[cfg(target_os = "linux")]
mod hook;
#[cfg(target_os = "linux")]
mod relay;
#[cfg(target_os = "linux")]
mod replicas;
#[cfg(target_os = "linux")]
mod revocation;

fn main() {
    #[cfg(target_os = "linux")]
    {
        revocation::run();
        replicas::run();
        relay::run();
        hook::run();
    }
}

/// The value that `share` of `samples` do not exceed.
#[cfg(target_os = "linux")]
fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}
