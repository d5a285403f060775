//! Every route of the console, and who may use it. `tests/registry/console/access.rs` reads this
//! table, and tries each row as a stranger and in every role.

use axum::http::Method;
use futures_util::future::BoxFuture;

use super::{
    pages::{
        approving, assets, audit, blocks, catalogue, changes, devices, inbox, overview, proposals,
        requests, review, rollout, server, shadow, sign_in,
    },
    session::Session,
    visit::{Reply, Visit},
};
use crate::{api::Result, auth::Role};

type Handler<Context> = for<'a> fn(&'a Context) -> BoxFuture<'a, Result<Reply>>;

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub access: Access,
}

/// With the handler, and the page that shows its refusals beside what was typed.
pub enum Access {
    Anyone(Handler<Visit>, Option<Handler<Visit>>),
    Staff(Role, Handler<Session>, Option<Handler<Session>>),
}

macro_rules! routes {
    ($($method:ident $path:literal $who:ident => $handler:path $(, or $form:path)?;)*) => {
        pub const ROUTES: &[Route] = &[$(Route {
            method: Method::$method,
            path: $path,
            access: routes!(@access $who, |it| Box::pin($handler(it)), routes!(@form $($form)?)),
        },)*];
    };
    (@access Anyone, $handler:expr, $form:expr) => { Access::Anyone($handler, $form) };
    (@access $role:ident, $handler:expr, $form:expr) => { Access::Staff(Role::$role, $handler, $form) };
    (@form) => { None };
    (@form $form:path) => { Some(|it| Box::pin($form(it))) };
}

routes! {
    GET "/console/style.css" Anyone => assets::style;
    GET "/console/icon.svg" Anyone => assets::icon;
    GET "/console/sign-in" Anyone => sign_in::form;
    POST "/console/sign-in" Anyone => sign_in::with_token, or sign_in::form;
    GET "/console/sso" Anyone => sign_in::to_provider, or sign_in::form;
    GET "/console/callback" Anyone => sign_in::from_provider, or sign_in::form;
    POST "/console/sign-out" Auditor => sign_in::sign_out;

    GET "/" Auditor => overview::show;
    GET "/console" Auditor => overview::show;
    GET "/console/rollout" Auditor => rollout::show;

    GET "/console/servers" Auditor => catalogue::list;
    GET "/console/servers/{id}" Auditor => server::show;
    GET "/console/servers/{id}/changes" Auditor => changes::show;
    POST "/console/servers/{id}/grant" Publisher => server::grant, or server::show;
    POST "/console/servers/{id}/remove" Publisher => server::remove, or server::show;

    GET "/console/devices" Auditor => devices::list;
    GET "/console/devices/{id}" Auditor => devices::show;
    POST "/console/devices/{id}/regroup" Admin => devices::regroup, or devices::show;
    POST "/console/devices/{id}/revoke" Admin => devices::revoke, or devices::show;
    POST "/console/devices/{id}/readmit" Admin => devices::readmit, or devices::show;

    GET "/console/shadow" Auditor => shadow::list;
    GET "/console/approve" Publisher => approving::form;
    POST "/console/approve/preview" Publisher => approving::preview, or approving::form;
    POST "/console/approve" Publisher => approving::publish, or approving::form;
    GET "/console/blocks" Auditor => blocks::list;
    GET "/console/block" Publisher => blocks::form;
    GET "/console/block/preview" Publisher => blocks::preview, or blocks::form;
    POST "/console/block" Publisher => blocks::add, or blocks::form;
    POST "/console/blocks/{id}/lift" Publisher => blocks::lift, or blocks::list;

    GET "/console/inbox" Auditor => inbox::list;
    GET "/console/requests/{id}" Auditor => requests::show;
    POST "/console/requests/{id}/grant" Approver => requests::grant, or requests::show;
    POST "/console/requests/{id}/decline" Approver => requests::decline, or requests::show;
    POST "/console/requests/{id}/revoke" Approver => requests::revoke, or requests::show;
    GET "/console/proposals/{id}" Auditor => proposals::show;
    POST "/console/proposals/{id}/approve" Approver => proposals::approve, or proposals::show;
    POST "/console/proposals/{id}/decline" Approver => proposals::decline, or proposals::show;
    POST "/console/proposals/{id}/withdraw" Publisher => proposals::withdraw, or proposals::show;

    GET "/console/review" Auditor => review::list;
    GET "/console/review/{id}" Auditor => review::answer, or review::form;
    GET "/console/review/{id}/csv" Auditor => review::sheet, or review::form;
    GET "/console/report" Auditor => review::report, or review::list;
    GET "/console/audit" Auditor => audit::list, or audit::form;
    GET "/console/audit.csv" Auditor => audit::sheet, or audit::form;
    GET "/console/audit/{id}" Auditor => audit::show;
}
