//! `/v1/export`.

use crate::harness::{Engine, Exchange, Registry, policy};

#[tokio::test]
async fn an_export_is_the_file_itself_and_follows_the_policy() {
    let registry = Registry::start(Engine::Sqlite).await;
    registry.publish(&policy(&["files"])).await;
    let route = "/v1/export/codex?system=macos";
    let file = registry.get(route).await;
    assert_eq!(file.header("content-type"), "application/toml");
    assert!(file.text().contains("[mcp_servers.files.identity]"));

    let details = registry.get(&format!("{route}&details=true")).await.json();
    assert_eq!(details["content"], file.text());
    assert_eq!(details["path"], "/etc/codex/requirements.toml");
    assert!(details["notes"].to_string().contains("a bare `roster`"));

    let again = async || {
        let request = registry.request("GET", route);
        let request = request.header("if-none-match", file.header("etag"));
        request.reply().await
    };
    assert_eq!(again().await.status, 304);
    registry.publish(&policy(&["time"])).await;
    assert!(!again().await.text().contains("files"));
    assert_eq!(again().await.status, 200);
}

#[tokio::test]
async fn an_unknown_format_or_option_is_refused_with_the_choices() {
    let registry = Registry::start(Engine::Sqlite).await;
    for (route, status, expected) in [
        ("cursor", 404, "`claude-code`"),
        ("codex?system=bsd", 400, "`macos`"),
        ("codex?os=windows", 400, "`system`"),
    ] {
        let reply = registry.get(&format!("/v1/export/{route}")).await;
        let detail = reply.problem(status).detail;
        assert!(detail.contains(expected), "{detail}");
    }
}
