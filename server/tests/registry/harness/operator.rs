//! What an operator does: commands beside the registry, and reading its metrics.

use std::fs;

use serde_json::Value;

use super::{Caller, Engine, Site, eventually};

impl Site {
    /// Runs an operation that must succeed, and answers its JSON.
    pub async fn operate(&self, arguments: &[&str]) -> Value {
        let finished = self.run(&[arguments, &["--json"]].concat()).await;
        assert_eq!(finished.code, Some(0), "{}", finished.stderr);
        serde_json::from_str(&finished.stdout).unwrap()
    }

    /// Answers the backup's path.
    pub async fn back_up(&self, name: &str) -> String {
        let file = self.folder.path().join(name).display().to_string();
        self.operate(&["backup", &file]).await;
        file
    }

    /// A site with an empty database, and with this one's key file and admin token.
    pub async fn successor(&self, engine: Engine) -> Self {
        let site = Self::new(engine).await;
        fs::create_dir(site.file("")).unwrap();
        for name in ["secret.key", "admin.token"] {
            fs::copy(self.file(name), site.file(name)).unwrap();
        }
        site
    }
}

impl Caller {
    pub async fn metric(&self, series: &str) -> f64 {
        let reply = self.get("/metrics").await;
        let mut lines = reply.text().lines();
        let value = lines.find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        let value = value.unwrap_or_else(|| panic!("no {series} in {}", reply.text()));
        value.parse().unwrap()
    }

    pub async fn await_metric(&self, series: &str, value: f64) {
        eventually(series, async || {
            (self.metric(series).await == value).then_some(())
        })
        .await;
    }
}
