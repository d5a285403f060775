//! Rate limits, and the settings of single sign-on that need no provider.

use mcp_roster_policy::Digest;
use serde_json::json;

use crate::harness::{Caller, Engine, Exchange, Registry, Reply, Site};

/// A request as a proxy passes it on from `client` at `address`.
async fn from(caller: &Caller, route: &str, address: &str, client: &str) -> Reply {
    let request = caller
        .request("POST", route)
        .header("roster-client", client);
    request.header("x-forwarded-for", address).reply().await
}

/// Repeats `attempt` until it is told to wait. A window may end on the way, so it allows for two.
async fn exhaust(allowance: u32, attempt: impl AsyncFn(u32) -> Reply) {
    for count in 0..=2 * allowance {
        let reply = attempt(count).await;
        if reply.status == 429 {
            assert!(count >= allowance, "refused after {count}");
            assert!((1..=61).contains(&reply.header("retry-after").parse::<u64>().unwrap()));
            reply.problem(429);
            return;
        }
    }
    panic!("there is no limit");
}

#[tokio::test]
async fn a_client_with_bad_invites_is_slowed_and_its_office_still_enrols() {
    let registry = Registry::start_with(Engine::Sqlite, &["--trusted-proxy", "127.0.0.1"]).await;
    let (route, bad) = ("/v1/enroll", registry.with_token("guess"));
    // What it writes before the proxy's own entry does not make it someone else.
    exhaust(30, async |n| {
        from(&bad, route, &format!("198.51.100.{n}, 192.0.2.1"), "a").await
    })
    .await;
    from(&bad, route, "192.0.2.1", "b").await.problem(401);
    from(&bad, route, "192.0.2.2", "a").await.problem(401);
    let good = registry.with_token(&registry.invite(json!({})).await.secret);
    from(&good, route, "192.0.2.1", "a").await.json();
}

#[tokio::test]
async fn a_forwarding_header_from_a_stranger_escapes_no_limit_on_sign_in() {
    let registry = Registry::start(Engine::Sqlite).await;
    let (route, caller) = ("/v1/sso/device", registry.anonymous());
    exhaust(90, async |n| {
        from(&caller, route, &format!("192.0.2.{n}"), "a").await
    })
    .await;
    from(&caller, route, "192.0.2.1", "b").await.problem(404);
}

#[tokio::test]
async fn a_machine_that_enrols_in_a_loop_leaves_the_shared_invite_to_others() {
    let registry = Registry::start(Engine::Sqlite).await;
    let invite = registry.invite(json!({"uses": 25})).await;
    let machine = |name: &str| json!({"machine": Digest::of(name)});
    exhaust(10, async |_| registry.enroll(&invite, machine("a")).await).await;
    registry.enroll(&invite, machine("b")).await.json();
}

#[tokio::test]
async fn settings_that_could_not_be_kept_stop_the_start() {
    let site = Site::new(Engine::Sqlite).await;
    let provider = "--oidc-client-id c --oidc-issuer";
    for (flags, complaint) in [
        ("--oidc-role ops=admin".to_owned(), "--oidc-issuer"),
        (format!("{provider} http://login.invalid"), "https"),
        (
            format!("{provider} https://login.invalid --oidc-role ops=root"),
            "GROUP=ROLE",
        ),
        (
            format!("{provider} https://login.invalid --oidc-recheck 2d"),
            "--oidc-grace",
        ),
        ("--trusted-proxy gateway".to_owned(), "10.0.0.0/8"),
    ] {
        let refused = site.run(&Vec::from_iter(flags.split(' '))).await;
        assert_eq!(refused.code, Some(2), "{flags}");
        assert!(refused.stderr.contains(complaint), "{}", refused.stderr);
    }
}
