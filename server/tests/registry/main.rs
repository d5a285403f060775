//! The registry's promises, tested over HTTP against the real binary, on SQLite and on PostgreSQL.

/// Makes a test for each engine out of each `async fn(Engine)`.
macro_rules! on_both_engines {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
            async fn sqlite() {
                super::$name(crate::harness::Engine::Sqlite).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
            async fn postgres() {
                super::$name(crate::harness::Engine::Postgres).await;
            }
        }
    )+};
}

mod analysis;
mod approvals;
mod audit;
mod backups;
mod catalogue;
mod console;
mod devices;
mod exports;
mod fleet;
mod grants;
mod harness;
mod history;
mod http;
mod locks;
mod metrics;
mod operations;
mod policy;
mod recovery;
mod replicas;
mod reports;
mod review;
mod roles;
mod rotation;
mod slow_clients;
mod spec;
mod startup;
mod sync;
mod throttling;
mod tls;
mod tokens;
mod webhooks;
