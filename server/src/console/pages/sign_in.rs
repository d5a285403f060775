//! Signing in, with a token or through the identity provider, and signing out.

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    extract::FromRequestParts,
    http::{HeaderValue, Request, StatusCode, header},
    response::{AppendHeaders, IntoResponse, Redirect},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use maud::html;
use mcp_roster_policy::{
    Digest,
    wire::{SignedIn, SsoOffer},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::{
    api::{Refusal, Result, SigningIn},
    console::{
        cookies,
        session::Session,
        view::{Page, forms::hidden},
        visit::{Reply, Visit},
    },
    random,
    sso::SsoError,
};

/// What the browser keeps while it is at the provider.
#[derive(Serialize, Deserialize)]
struct Attempt {
    state: String,
    verifier: String,
    issuer: String,
    names_issuer: bool,
    next: String,
}

pub async fn form(visit: &Visit) -> Result<Reply> {
    let greeting = cookies::GREETING.read(visit).unwrap_or_else(secret);
    let mut page = Page::titled("Sign in").lead("Govern the MCP servers that your AI tools run.");
    let cookie = cookies::GREETING.set(visit, &greeting)?;
    page.headers.push((header::SET_COOKIE, cookie));
    let has_sso = visit.registry.sso.is_some();
    page.body(html! {
        @if has_sso {
            a.button.primary.wide autofocus href=(visit.link_with("/console/sso", &[("next", visit.field("next"))])) {
                "Continue with single sign-on"
            }
            p.or { "or" }
        }
        form method="post" action=(visit.link("/console/sign-in")) {
            (hidden("csrf", greeting))
            (hidden("next", next(visit)))
            div.field {
                label for="token" { "Token" }
                input #token type="password" name="token" required autofocus[!has_sso] autocomplete="off"
                    placeholder="roster_admin_…" aria-describedby="token-hint";
                small #token-hint {
                    "The first is in " code { "admin.token" } ", in the registry's data folder. "
                    code { "roster-server admin-token --for NAME" } " makes another."
                }
            }
            button.wide.primary[!has_sso] { "Sign in with a token" }
        }
    })
}

pub async fn with_token(visit: &Visit) -> Result<Reply> {
    let greeting: String = cookies::GREETING.read(visit).ok_or_else(|| lost(visit))?;
    visit.check_form(&greeting)?;
    SigningIn::from_request_parts(&mut visit.parts(), &visit.registry).await?;
    let token = visit.field("token").trim_start_matches('\u{feff}');
    let cookie = Session::begin(visit, token.to_owned()).await?;
    Ok(go(&visit.link(next(visit)), [cookie]))
}

pub async fn to_provider(visit: &Visit) -> Result<Reply> {
    let offer: SsoOffer = visit.call(Request::get("/v1/sso"), Value::Null).await?;
    let (state, verifier) = (secret(), secret());
    let challenge = URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()));
    // OpenID Connect ignores `offline_access` without it.
    let is_lasting = offer.scopes.iter().any(|scope| scope == "offline_access");
    let mut address = Url::parse(&offer.authorization_endpoint).map_err(Refusal::internal)?;
    address
        .query_pairs_mut()
        .extend_pairs([
            ("response_type", "code"),
            ("client_id", &offer.client_id),
            ("redirect_uri", &callback(visit)),
            ("scope", &offer.scopes.join(" ")),
            ("state", &state),
            ("nonce", &Digest::of(&verifier).to_string()),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ])
        .extend_pairs(is_lasting.then_some(("prompt", "consent")));
    let attempt = Attempt {
        state,
        verifier,
        issuer: offer.issuer,
        names_issuer: offer.names_issuer,
        next: next(visit).to_owned(),
    };
    Ok(go(
        address.as_str(),
        [cookies::ATTEMPT.set(visit, &attempt)?],
    ))
}

pub async fn from_provider(visit: &Visit) -> Result<Reply> {
    let attempt: Attempt = cookies::ATTEMPT.read(visit).ok_or_else(|| lost(visit))?;
    let is_from_issuer = match visit.given("iss") {
        Some(issuer) => issuer == attempt.issuer,
        None => !attempt.names_issuer,
    };
    if Digest::of(visit.field("state")) != Digest::of(&attempt.state) || !is_from_issuer {
        let why = "its answer is not to the sign-in that this browser began";
        return Err(SsoError::refused(why).into());
    }
    if let Some(code) = visit.given("error") {
        return Err(SsoError::Denied(code.chars().take(64).collect()).into());
    }
    let proof = json!({
        "code": visit.field("code"),
        "code_verifier": attempt.verifier,
        "redirect_uri": callback(visit),
    });
    let signed_in: SignedIn = visit.call(Request::post("/v1/sso/login"), proof).await?;
    let cookie = Session::begin(visit, signed_in.token).await?;
    Ok(go(
        &visit.link(&attempt.next),
        [cookie, cookies::ATTEMPT.clear()],
    ))
}

pub async fn sign_out(session: &Session) -> Result<Reply> {
    session.end().await?;
    let notice = cookies::NOTICE.set(session, &"You are signed out.")?;
    Ok(go(
        &session.link("/console/sign-in"),
        [cookies::SESSION.clear(), notice],
    ))
}

/// Where to go once signed in: only ever a page of the console, whose address fits in a cookie.
fn next(visit: &Visit) -> &str {
    let is_own = |path: &&str| {
        path.starts_with("/console/")
            && path.len() < 2_000
            && path.bytes().all(|byte| byte.is_ascii_graphic())
    };
    visit.given("next").filter(is_own).unwrap_or("/")
}

fn callback(visit: &Visit) -> String {
    format!("{}/console/callback", visit.registry.public_url)
}

fn lost(visit: &Visit) -> Refusal {
    let detail = format!(
        "the sign-in took too long, or your browser dropped its cookie, which it does over plain \
         http; try again at `{}`",
        visit.registry.public_url
    );
    Refusal::new(StatusCode::FORBIDDEN, "foreign-form", detail)
}

fn go<const N: usize>(address: &str, cookies: [HeaderValue; N]) -> Reply {
    let cookies = AppendHeaders(cookies.map(|cookie| (header::SET_COOKIE, cookie)));
    Reply::Other((cookies, Redirect::to(address)).into_response())
}

fn secret() -> String {
    hex::encode(random::bytes::<32>())
}
