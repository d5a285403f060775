//! An npm registry on loopback with one package: the stub server, with an install script.

use std::{collections::HashMap, fs, process::Command, sync::Arc};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::watch;

use crate::{
    Process,
    http::{self, Request, Server},
    stub, tools,
    watched::Watched,
};

const PACKAGE: &str = "roster-test-stub";

pub struct NpmMirror {
    server: Server,
    shared: Arc<Shared>,
}

struct Shared {
    /// By path.
    files: Watched<HashMap<String, Vec<u8>>>,
    downloads: Watched<usize>,
    stalled: watch::Sender<bool>,
}

impl NpmMirror {
    /// The file that the package's install script makes in `HOME`.
    pub const SCRIPT_TRACE: &str = "install-script-ran";

    pub fn with_versions(versions: &[&str]) -> Self {
        let shared = Arc::new(Shared {
            files: Watched::default(),
            downloads: Watched::default(),
            stalled: watch::Sender::new(false),
        });
        let serving = shared.clone();
        let server = Server::start(move |request| serving.clone().serve(request));
        let mut index = json!({"name": PACKAGE, "versions": {}});
        shared.files.update(|files| {
            for &version in versions {
                let path = format!("/{PACKAGE}/-/{PACKAGE}-{version}.tgz");
                let mut manifest = manifest(version);
                let (tarball, shasum) = pack(&manifest);
                files.insert(path.clone(), tarball);
                manifest["dist"] =
                    json!({"tarball": format!("{}{path}", server.url), "shasum": shasum});
                index["versions"][version] = manifest;
            }
            files.insert(format!("/{PACKAGE}"), index.to_string().into());
        });
        Self { server, shared }
    }

    /// A policy entry for the package.
    pub fn entry(version: &str) -> Value {
        json!({"npm": PACKAGE, "version": version, "tools": stub::grants()})
    }

    /// The policy's `settings` that name this mirror.
    pub fn settings(&self) -> Value {
        json!({"npm_registry": self.server.url})
    }

    /// Keeps downloads waiting, and so installs, until [`NpmMirror::resume`].
    pub fn stall(&self) {
        self.shared.stalled.send_replace(true);
    }

    pub fn resume(&self) {
        self.shared.stalled.send_replace(false);
    }

    /// How many downloads of the package have begun.
    pub fn downloads(&self) -> usize {
        self.shared.downloads.read(|count| *count)
    }

    #[track_caller]
    pub fn wait_for_downloads(&self, count: usize) {
        let downloads = &self.shared.downloads;
        downloads.wait_for("a download", |begun| (*begun >= count).then_some(()));
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, request: Request) -> Option<Vec<u8>> {
        let Some(file) = self.files.read(|files| files.get(&request.target).cloned()) else {
            return Some(http::response("404 Not Found", "application/json", b"{}"));
        };
        if !request.target.ends_with(".tgz") {
            return Some(http::response("200 OK", "application/json", &file));
        }
        self.downloads.update(|count| *count += 1);
        let mut stalled = self.stalled.subscribe();
        stalled.wait_for(|stalled| !stalled).await.ok()?;
        Some(http::response("200 OK", "application/gzip", &file))
    }
}

fn manifest(version: &str) -> Value {
    json!({
        "name": PACKAGE,
        "version": version,
        "bin": {PACKAGE: "stub_server.py"},
        "scripts": {"postinstall": format!("touch \"$HOME/{}\"", NpmMirror::SCRIPT_TRACE)},
    })
}

/// The tarball, and its SHA-1.
fn pack(manifest: &Value) -> (Vec<u8>, String) {
    let folder = TempDir::new().unwrap();
    let package = folder.path().join("package");
    fs::create_dir(&package).unwrap();
    fs::write(package.join("package.json"), manifest.to_string()).unwrap();
    fs::copy(
        tools::fixture("stub_server.py"),
        package.join("stub_server.py"),
    )
    .unwrap();
    // The tests share npm's cache, which would answer for a tarball that another mirror also has.
    fs::write(
        package.join("origin"),
        folder.path().file_name().unwrap().as_encoded_bytes(),
    )
    .unwrap();
    let mut tar = Command::new("tar");
    tar.args(["-czf", "package.tgz", "package"])
        .current_dir(&folder);
    Process::spawn(tar).finish().exits(0);
    let mut sum = Command::new("sha1sum");
    sum.arg("package.tgz").current_dir(&folder);
    let shasum = Process::spawn(sum).finish().exits(0).stdout[..40].to_owned();
    (fs::read(folder.path().join("package.tgz")).unwrap(), shasum)
}
