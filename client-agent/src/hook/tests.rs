//! The two mappings that must never be wrong: hosts' tool names, and the filter before an expression.

use proptest::{prelude::*, test_runner::RngSeed};
use regex::Regex;

use super::{dialect::Dialect::*, guards::could_match, names};

#[test]
fn names_are_mapped_as_each_host_maps_them() {
    let long = "t".repeat(70);
    let (gemini, cut) = (
        format!("mcp_a_{}...{}", &long[..24], &long[..30]),
        format!("a-{}", &long[..62]),
    );
    for (dialect, key, tool, name) in [
        (ClaudeCode, "my-srv.x", "a.b", "mcp__my-srv_x__a_b"),
        (ClaudeCode, "plugin:p:s", "t", "mcp__plugin_p_s__t"),
        (Codex, "my-srv", "get-it", "mcp__my_srv__get_it"),
        (Gemini, "my-srv.x", "a b", "mcp_my-srv.x_a_b"),
        (Gemini, "a", &long, &gemini),
        (OpenCode, "my-srv.x", "echo", "my-srv_x_echo"),
        (Copilot, "my.srv", "get_it", "my-srv-get_it"),
        (Copilot, "a", &long, &cut),
        (VsCode, "GitHub MCP Server", "t", "mcp_github_mcp_se_t"),
        (VsCode, "files", "t", "mcp_files2_t"),
        (Cline, "a", "t", "a__t"),
        (Cline, "a. b", "t", "a_b__t_4b803703"),
        (AmazonQ, "a.b", "t", "@a.b/t"),
        (Kiro, "My-Srv", "t", "mcp_my_srv_t"),
    ] {
        assert!(names::is_of_a_server(dialect, name), "{name}");
        assert!(names::could_be_of(dialect, key, name), "{name}");
        assert!(names::is(dialect, key, tool, name), "{name}");
        assert!(!names::could_be_of(dialect, "other", name), "{name}");
        assert!(!names::is(dialect, key, "other", name), "{name}");
    }
}

#[test]
fn an_expression_is_passed_over_when_its_literals_are_missing() {
    for expression in [r"git\s+push\s.*--force", r"(^|\s)(?i:sudo)\b", "curl|wget"] {
        let shape = regex_syntax::parse(expression).unwrap();
        assert!(!could_match(&shape, "git push origin"), "{expression}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2_000, ..ProptestConfig::default() })]

    #[test]
    fn the_filter_never_hides_a_match(
        expression in r"(\(\?i\))?(([abK]|\[ab\]|\[\^a\]|\.|\(a\|bK\)|\(\|b\))[*+?]?|[|^$]){1,5}",
        text in "[abkAK\u{212a} ]{0,6}",
    ) {
        let shape = regex_syntax::parse(&expression).unwrap();
        prop_assert!(could_match(&shape, &text) || !Regex::new(&expression).unwrap().is_match(&text));
    }
}
