//! What every request to the console passes through: the session, the role and the form's token on
//! the way in, and the frame and the headers on the way out.

use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderName, HeaderValue, Method, StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
    routing::{MethodFilter, on},
};

use super::{
    cookies,
    pages::sign_in,
    routes::{Access, ROUTES, Route},
    session::Session,
    view::{Page, layout},
    visit::{Reply, Visit},
};
use crate::{
    api::{Refusal, Result, Shared},
    auth::AuthError,
};

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
                      frame-ancestors 'none'; base-uri 'none'";
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

/// The console's routes. Its writes go to `api`.
pub fn router(api: &Router) -> Router<Shared> {
    ROUTES.iter().fold(Router::new(), |router, route| {
        let api = api.clone();
        let method = MethodFilter::try_from(route.method.clone()).expect("GET or POST");
        let handler = move |State(registry): State<Shared>, request: Request| async move {
            let mut response = enter(route, registry, api, request).await;
            for (name, value) in HEADERS {
                let header = response.headers_mut().entry(name);
                header.or_insert(HeaderValue::from_static(value));
            }
            response
        };
        router.route(route.path, on(method, handler))
    })
}

async fn enter(route: &Route, registry: Shared, api: Router, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let mut visit = Visit::new(registry, api, parts).await;
    let (role, handler, form) = match route.access {
        Access::Staff(role, handler, form) => (role, handler, form),
        Access::Anyone(handler, form) => {
            let outcome = match visit.read_fields(body).await {
                Ok(()) => handler(&visit).await,
                Err(refusal) => Err(refusal),
            };
            let page = match form.filter(|_| outcome.is_err()) {
                Some(form) => form(&visit).await.ok(),
                None => None,
            };
            return answer(&visit, None, outcome, page).await;
        }
    };

    let staff = match Session::find(&visit).await {
        Ok(staff) => staff,
        Err(refusal) => return turn_away(route, &visit, refusal).await,
    };
    let admitted = match staff.0.acts_as(role) {
        true => visit.read_fields(body).await,
        false => Err(AuthError::RoleTooLow {
            held: staff.0.roles().to_vec(),
            needed: role,
        }
        .into()),
    };
    let session = Session::new(visit, staff);
    let admitted = admitted.and_then(|()| match route.method {
        Method::GET => Ok(()),
        _ => session.check_form(&session.form_token()),
    });
    if let Err(refusal) = admitted {
        return answer(&session, Some(&session), Err(refusal), None).await;
    }
    let outcome = handler(&session).await;
    let page = match form.filter(|_| outcome.is_err()) {
        Some(form) => form(&session).await.ok(),
        None => None,
    };
    answer(&session, Some(&session), outcome, page).await
}

/// Sends someone with no session to sign in, and from there back to the page that they wanted.
async fn turn_away(route: &Route, visit: &Visit, refusal: Refusal) -> Response {
    if refusal.status().is_server_error() {
        return answer(visit, None, Err(refusal), None).await;
    }
    if route.method != Method::GET {
        return answer(visit, None, Err(refusal), sign_in::form(visit).await.ok()).await;
    }
    let wanted = Some(visit.address()).filter(|address| *address != "/");
    let next = [("next", wanted.unwrap_or_default())];
    Redirect::to(&visit.link_with("/console/sign-in", &next)).into_response()
}

/// `form` is the page on which to show a refusal, if that has one.
async fn answer(
    visit: &Visit,
    session: Option<&Session>,
    outcome: Result<Reply>,
    form: Option<Reply>,
) -> Response {
    let (page, refusal) = match (outcome, form) {
        (Ok(Reply::Other(response)), _) => return response,
        (Ok(Reply::Page(page)), _) => (*page, None),
        (Err(refusal), Some(Reply::Page(page))) => (*page, Some(refusal)),
        (Err(refusal), _) => (Page::dead_end(visit, &refusal), Some(refusal)),
    };
    let notice: Option<String> = cookies::NOTICE.read(visit);
    let waiting = match session {
        Some(session) => session.store().waiting().await.unwrap_or_default(),
        None => 0,
    };
    let banners = layout::banners(notice.as_deref(), refusal.as_ref().map(Refusal::document));
    let html = Html(layout::document(visit, session, &page, &banners, waiting));

    // A refusal's own response has its status, and what the request log and the audit log need.
    let head = refusal.map_or(StatusCode::OK.into_response(), IntoResponse::into_response);
    let (mut head, _) = head.into_parts();
    head.headers.remove(header::CONTENT_TYPE);
    head.headers.remove(header::CONTENT_LENGTH);
    let cleared = notice.map(|_| (header::SET_COOKIE, cookies::NOTICE.clear()));
    for (name, value) in page.headers.into_iter().chain(cleared) {
        head.headers.append(name, value);
    }
    (head, html).into_response()
}
