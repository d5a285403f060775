//! The HTTP API: a module per resource, each registering its routes and their description together.

mod audit;
mod blobs;
mod blocks;
mod body;
mod catalogue;
mod conditional;
mod credentials;
mod devices;
mod docs;
mod enroll;
mod exceptions;
mod explain;
mod export;
mod extract;
mod forwarded;
mod health;
mod invites;
mod keys;
mod metrics;
mod page;
mod policy;
mod problem;
mod profiles;
mod proposals;
mod refused_writes;
mod reports;
mod request_log;
mod review;
mod revisions;
mod servers;
mod spec;
mod sso;
mod surround;
mod sync;
mod throttle;
mod token_problems;
mod tokens;
mod visitor;
mod webhooks;

use std::sync::Arc;

use axum::{Router, middleware};
use ipnet::IpNet;
use mcp_roster_policy::Digest;
use utoipa_axum::router::OpenApiRouter;

pub use body::collect;
pub use credentials::{Cursor, Id, Status};
pub use extract::Caller;
pub use page::Page;
pub use problem::{Logged, Refusal, Result};
pub use throttle::{SigningIn, Throttle};

use crate::{
    address::PublicUrl, catalogue::Catalogues, distribution::Distributor, identity::Issuer,
    reports::Intake, review::Reviewer, sso::Sso, store::Store, tasks::Tasks, tls::Certificates,
};

/// All that handlers share.
pub struct Registry {
    pub store: Store,
    pub distributor: Arc<Distributor>,
    pub catalogues: Catalogues,
    pub intake: Intake,
    pub reviewer: Reviewer,
    pub issuer: Arc<Issuer>,
    pub certificates: Arc<Certificates>,
    /// The digest of the token that `/metrics` asks for.
    pub metrics_token: Option<Digest>,
    pub public_url: PublicUrl,
    pub sso: Option<Arc<Sso>>,
    pub throttle: Throttle,
    pub trusted_proxies: Vec<IpNet>,
    pub tasks: Tasks,
}

pub type Shared = Arc<Registry>;
type Routes = OpenApiRouter<Shared>;

/// Every route.
pub fn router(registry: Shared) -> Router {
    let api = Router::from(routes());
    let console = crate::console::router(&api.clone().with_state(registry.clone()));
    api.merge(console)
        .fallback(problem::no_such_route)
        .method_not_allowed_fallback(problem::wrong_method)
        .layer(middleware::from_fn(catalogue::open_to_other_origins))
        .layer(middleware::from_fn_with_state(
            (registry.clone(), Arc::default()),
            surround::surround,
        ))
        .with_state(registry)
}

fn routes() -> Routes {
    Routes::with_openapi(spec::outline())
        .merge(policy::routes())
        .merge(servers::routes())
        .merge(profiles::routes())
        .merge(blocks::routes())
        .merge(explain::routes())
        .merge(export::routes())
        .merge(catalogue::routes())
        .merge(proposals::routes())
        .merge(exceptions::routes())
        .merge(revisions::routes())
        .merge(tokens::routes())
        .merge(sso::routes())
        .merge(invites::routes())
        .merge(devices::routes())
        .merge(review::routes())
        .merge(audit::routes())
        .merge(webhooks::routes())
        .merge(enroll::routes())
        .merge(sync::routes())
        .merge(blobs::routes())
        .merge(reports::routes())
        .merge(keys::routes())
        .merge(health::routes())
        .merge(metrics::routes())
        .merge(docs::routes())
}
