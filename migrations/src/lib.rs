//! The Roster registry's database schema, as steps for each engine.
//!
//! A released step is never edited: databases record its checksum.

use sqlx::{
    SqlStr,
    migrate::{Migration, MigrationType, Migrator},
};

/// Each step's name, then its SQL for SQLite and for PostgreSQL. Its place is its version.
const STEPS: &[(&str, &str, &str)] = &[
    (
        "registry",
        include_str!("../sqlite/0001_registry.sql"),
        include_str!("../postgres/0001_registry.sql"),
    ),
    (
        "locks",
        include_str!("../sqlite/0002_locks.sql"),
        include_str!("../postgres/0002_locks.sql"),
    ),
    (
        "identity",
        include_str!("../sqlite/0003_identity.sql"),
        include_str!("../postgres/0003_identity.sql"),
    ),
    (
        "operations",
        include_str!("../sqlite/0004_operations.sql"),
        include_str!("../postgres/0004_operations.sql"),
    ),
    (
        "webhooks",
        include_str!("../sqlite/0005_webhooks.sql"),
        include_str!("../postgres/0005_webhooks.sql"),
    ),
    (
        "approvals",
        include_str!("../sqlite/0006_approvals.sql"),
        include_str!("../postgres/0006_approvals.sql"),
    ),
    (
        "reports",
        include_str!("../sqlite/0007_reports.sql"),
        include_str!("../postgres/0007_reports.sql"),
    ),
    (
        "briefs",
        include_str!("../sqlite/0008_briefs.sql"),
        include_str!("../postgres/0008_briefs.sql"),
    ),
];

/// The steps for SQLite.
pub fn sqlite() -> Migrator {
    migrator(STEPS.iter().map(|&(name, sql, _)| (name, sql)))
}

/// The steps for PostgreSQL.
pub fn postgres() -> Migrator {
    migrator(STEPS.iter().map(|&(name, _, sql)| (name, sql)))
}

fn migrator(steps: impl Iterator<Item = (&'static str, &'static str)>) -> Migrator {
    let migrations = (1..).zip(steps).map(|(version, (name, sql))| {
        let sql = SqlStr::from_static(sql);
        Migration::new(version, name.into(), MigrationType::Simple, sql, false)
    });
    Migrator::with_migrations(migrations.collect())
}
