//! Puts the registry together, and runs it until it is asked to stop.

use std::{io::Write, sync::Arc, time::Duration};

use anyhow::Context;
use mcp_roster_platform::{files, lock::FileLock, shutdown, system};
use tokio::time::timeout;

use crate::{
    address::PublicUrl,
    api::{self, Registry},
    auth,
    cli::{Serve, Storage},
    distribution::Distributor,
    identity::Identity,
    listener,
    reports::Intake,
    review::Reviewer,
    sso::Sso,
    store::Store,
    tasks::{Tasks, blocking},
    tls::Transport,
    webhooks::Courier,
};

/// How long requests in flight get at shutdown. Kubernetes kills after 30 s.
const GRACE: Duration = Duration::from_secs(25);

/// Serves until TERM or INT.
pub async fn run(options: Serve) -> anyhow::Result<()> {
    let socket = listener::bind(options.listen)
        .with_context(|| format!("cannot listen on {}", options.listen))?;
    let bound = socket.local_addr()?;
    let scheme = options.transport.scheme();
    if bound.ip().is_unspecified() && options.public_url.is_none() {
        tracing::warn!("invites carry a guessed address; set --public-url");
    }
    if matches!(options.transport, Transport::Plain) && !bound.ip().is_loopback() {
        tracing::warn!("serving without TLS beyond loopback; let only the TLS proxy connect");
    }
    let public_url = options
        .public_url
        .unwrap_or_else(|| PublicUrl::guess(scheme, bound, system::host_name().as_deref()));

    let (store, identity) = open(&options.storage).await?;
    let hosts = [public_url.host(), bound.ip().to_string()];
    let (issuer, folder) = (identity.issuer.clone(), options.storage.data_dir.clone());
    let starting = options
        .transport
        .start(store.clone(), issuer, folder, hosts);
    let certificates = starting.await?;
    let tls = certificates.acceptor()?;
    store.listen(&options.storage.database);
    let distributor = Distributor::start(store.clone()).await?;
    tokio::spawn(auth::sweep_devices(store.clone()));
    let tasks = Tasks::default();
    let key_file = identity.issuer.key_file.clone();
    Courier {
        store: store.clone(),
        key_file,
        tasks: tasks.clone(),
    }
    .start();
    let key_file = identity.issuer.key_file.clone();
    let sso = Sso::new(*options.sso, store.clone(), key_file)?.map(Arc::new);
    if let Some(sso) = &sso {
        tasks.spawn(sso.clone().keep_checking(tasks.clone()));
    }
    let router = api::router(Arc::new(Registry {
        store: store.clone(),
        intake: Intake::start(store.clone(), distributor.clone(), options.retention),
        reviewer: Reviewer::new(store.clone(), distributor.clone(), options.retention),
        distributor,
        catalogues: Default::default(),
        issuer: identity.issuer,
        certificates,
        metrics_token: options.metrics_token,
        public_url: public_url.clone(),
        sso,
        throttle: api::Throttle::default(),
        trusted_proxies: options.trusted_proxies,
        tasks: tasks.clone(),
    }));

    let stop = shutdown::requested().context("cannot handle signals")?;
    let url = format!("{scheme}://{bound}");
    tracing::info!(url, %public_url, database = %options.storage.database, "listening");
    // Whoever started the registry may not be reading, which is no reason to stop.
    let _ = writeln!(std::io::stdout(), "listening on {url}");
    tokio::select! {
        () = listener::accept(socket, tls, router, &tasks) => {}
        () = stop => {}
    }

    tracing::info!("stopping");
    if timeout(GRACE, tasks.stop()).await.is_err() {
        tracing::warn!("gave up on requests that were still in flight");
    }
    store.close().await;
    tracing::info!("stopped");
    Ok(())
}

async fn open(storage: &Storage) -> anyhow::Result<(Store, Identity)> {
    let folder = &storage.data_dir;
    let unusable = || format!("cannot use {} as the data folder", folder.display());
    files::create_private_dir(folder).with_context(unusable)?;
    // SQLite does not wait its turn to switch a new file to WAL, so starts go one at a time.
    let path = folder.join("start.lock");
    let _turn = blocking(|| FileLock::acquire(path))
        .await
        .with_context(unusable)?;
    let store = Store::open_or_create(&storage.database).await?;
    let identity = Identity::load_or_create(&store, storage).await?;
    Ok((store, identity))
}
