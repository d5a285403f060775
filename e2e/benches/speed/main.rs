//! Roster beside its yardsticks, in one run. `scripts/bench` runs it.

#[cfg(target_os = "linux")]
mod bridge;
#[cfg(target_os = "linux")]
mod catalogue;
#[cfg(target_os = "linux")]
mod client;
#[cfg(target_os = "linux")]
mod conditions;
#[cfg(target_os = "linux")]
mod fanout;
#[cfg(target_os = "linux")]
mod hook;
#[cfg(target_os = "linux")]
mod idle;
#[cfg(target_os = "linux")]
mod launchers;
#[cfg(target_os = "linux")]
mod line;
#[cfg(target_os = "linux")]
mod publish;
#[cfg(target_os = "linux")]
mod relay;
#[cfg(target_os = "linux")]
mod replicas;
#[cfg(target_os = "linux")]
mod review;
#[cfg(target_os = "linux")]
mod revocation;
#[cfg(target_os = "linux")]
mod rig;
#[cfg(target_os = "linux")]
mod start;
#[cfg(target_os = "linux")]
mod syncs;
#[cfg(target_os = "linux")]
mod table;

fn main() {
    #[cfg(target_os = "linux")]
    {
        let tables: &[(&str, fn())] = &[
            ("revocation", revocation::run),
            ("replicas", replicas::run),
            ("relay", relay::run),
            ("bridge", bridge::run),
            ("idle", idle::run),
            ("start", start::run),
            ("launchers", launchers::run),
            ("hook", hook::run),
            ("review", review::run),
            ("syncs", syncs::run),
            ("fanout", fanout::run),
            ("publish", publish::run),
        ];
        // Cargo adds `--bench`.
        let wanted = Vec::from_iter(std::env::args().skip(1).filter(|it| !it.starts_with('-')));
        for name in &wanted {
            assert!(
                tables.iter().any(|(known, _)| known == name),
                "there is no table `{name}`"
            );
        }
        for (name, run) in tables {
            if wanted.is_empty() || wanted.iter().any(|it| it == name) {
                run();
            }
        }
    }
}

/// The value that `share` of `samples` do not exceed.
#[cfg(target_os = "linux")]
fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}
