//! Command lines, and what each must be seen to launch.

use proptest::prelude::*;

use super::words;
use crate::hosts::Identity;

/// `line` is split as by a shell, so quotes make one argument.
fn of(line: &str) -> Identity {
    Identity::of_argv(&words::plain(line))
}

/// Each line of `table` is a command line, ` => `, and the identity in words with the server's own arguments.
#[track_caller]
fn assert_launches(table: &str) {
    let rows = table
        .trim()
        .lines()
        .map(|row| row.trim().split_once(" => ").unwrap());
    let wrong = rows.filter_map(|(line, expected)| {
        let identity = of(line);
        let args = identity.args.iter().map(|arg| format!(" [{arg}]"));
        let found = format!("{identity}{}", args.collect::<String>());
        (found != expected).then(|| format!("{line} => {found}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn npm_packages_are_found_behind_every_launcher() {
    assert_launches(
        r"
        npx -y @example/docs@1.0.0 --port 1 => npm @example/docs 1.0.0 [--port] [1]
        npx --yes=true --quiet -- docs@v1.0.0 => npm docs 1.0.0
        npx --yes true docs@=1.0.0-rc.1 -y => npm docs 1.0.0-rc.1 [-y]
        npx '-y docs@1.0.0' a => npm docs 1.0.0 [a]
        npx --cache /tmp/c --loglevel error docs => npm docs (not pinned)
        npx docs@latest => npm docs latest (not pinned)
        npx docs@^1.2.0 => npm docs ^1.2.0 (not pinned)
        npx docs@1.2 => npm docs 1.2 (not pinned)
        npx docs@${V} => npm docs ${V} (not pinned)
        npx -p @example/docs@1.0.0 serve a => npm @example/docs 1.0.0 [a]
        npx --package=zod --package=docs@1.0.0 -- docs => npm docs 1.0.0
        npx -p node@22 -p @example/docs@1.0.0 serve => npm @example/docs 1.0.0
        npx -p docs@1.0.0 -c 'serve --x' => npm docs 1.0.0 [--x]
        npx docs@npm:other@2.0.0 => npm other 2.0.0
        npm exec --yes -- docs@1.0.0 --x => npm docs 1.0.0 [--x]
        npm --silent x docs@1.0.0 --yes a -- --x => npm docs 1.0.0 [a] [--x]
        bunx --bun docs@1.0.0 => npm docs 1.0.0
        bun x -p docs@1.0.0 serve => npm docs 1.0.0
        pnpm --silent dlx --allow-build esbuild docs@1.0.0 => npm docs 1.0.0
        pnpm --package=docs@1.0.0 -c dlx 'serve a' => npm docs 1.0.0 [a]
        pnpx docs@1.0.0 => npm docs 1.0.0
        corepack yarn dlx -q -p docs@1.0.0 serve => npm docs 1.0.0
        deno run -A npm:docs@1.0.0 a => npm docs 1.0.0 [a]
        node /usr/lib/node_modules/npm/bin/npx-cli.js -y docs@1.0.0 => npm docs 1.0.0
        npx github:example/docs#main => npm git+https://github.com/example/docs main (not pinned)
        npx example/docs => npm git+https://github.com/example/docs (not pinned)
        ",
    );
}

#[test]
fn pypi_packages_are_found_behind_every_launcher() {
    assert_launches(
        r"
        uvx docs@1.2.0 --x => pypi docs 1.2.0 [--x]
        uvx -q -p 3.12 --with mcp~=1.28 docs==1.2 => pypi docs 1.2
        uvx --from 'docs[cli,web] == 1.2.0' serve a => pypi docs 1.2.0 [a]
        uvx '--from=docs>=1' serve => pypi docs >=1 (not pinned)
        uvx docs==1.* => pypi docs 1.* (not pinned)
        uvx --native-tls --index-strategy first-index --refresh docs@latest => pypi docs latest (not pinned)
        uvx --from docs==1.2.0 python -m docs.server a => pypi docs 1.2.0 [a]
        uv --quiet tool run --python=3.13 --from docs@1.2.0 docs.exe => pypi docs 1.2.0
        uv run --with docs==1.2.0 --python 3.13 docs a => pypi docs 1.2.0 [a]
        pipx run --no-cache --spec docs==1.2.0 serve => pypi docs 1.2.0
        python3 -m pipx run docs => pypi docs (not pinned)
        uvx --from git+https://example.com/docs@v1 serve => pypi git+https://example.com/docs v1 (not pinned)
        uvx --from git+https://example.com/docs main.py => pypi git+https://example.com/docs (not pinned)
        uvx --from 'docs @ git+ssh://git@example.com/docs' serve => pypi docs (not pinned)
        ",
    );
}

#[test]
fn images_are_found_after_the_engines_flags() {
    assert_launches(
        r"
        docker run -i --rm -e A -e B=1 ghcr.io/example/docs:1.0.0 stdio -e => oci ghcr.io/example/docs 1.0.0 [stdio] [-e]
        docker run -it -v a:/b --mount type=bind,src=a,dst=b --network host -p80:80 docs => oci docs (not pinned)
        docker run -ie A --init --read-only --cap-drop ALL --pull always -u 1:1 docs:latest => oci docs latest (not pinned)
        docker run --gpus all --add-host a:1 --env-file .env -w /w --platform linux/amd64 docs:v2 => oci docs v2
        docker --context x container run --rm=true -m 1g localhost:5000/docs => oci localhost:5000/docs (not pinned)
        podman run --userns keep-id --replace --name a --security-opt label=disable docs:stable => oci docs stable (not pinned)
        docker run docs:1.0@sha256:0123 => oci docs sha256:0123
        docker run docs:${TAG:-1.0} => oci docs ${TAG:-1.0} (not pinned)
        ",
    );
}

#[test]
fn shells_wrappers_and_windows_names_hide_nothing() {
    assert_launches(
        r#"
        cmd /c npx -y @example/docs@1.0.0 'C:\My Files' => npm @example/docs 1.0.0 [C:\My Files]
        'C:\Windows\System32\CMD.EXE' /d /s /C 'set A=1 && npx docs@1.0.0' => npm docs 1.0.0
        'C:\Program Files\nodejs\npx.cmd' -y @example/docs@1.0.0 => npm @example/docs 1.0.0
        'C:\Users\me\.local\bin\uvx.exe' docs@1.2.0 => pypi docs 1.2.0
        pwsh -NoProfile -ExecutionPolicy Bypass -Command '$env:A="1"; & npx docs@1.0.0' => npm docs 1.0.0
        /bin/bash -lc 'source ~/.nvm/nvm.sh && A=1 exec npx docs@1.0.0 "a b" 2>/dev/null' => npm docs 1.0.0 [a b]
        sh -c 'tee log | npx docs@1.0.0 | tee out' => npm docs 1.0.0
        sh -c 'exec npx docs@1.0.0 "$@"' sh a => npm docs 1.0.0 [a]
        /usr/bin/env -u B A=1 uvx docs@1.2.0 => pypi docs 1.2.0
        wsl.exe -d Ubuntu -- bash -c 'docker run -i docs:1.0' => oci docs 1.0
        op run --env-file .env -- npx docs@1.0.0 => npm docs 1.0.0
        npx -y dotenv-cli -e .env -- npx docs@1.0.0 => npm docs 1.0.0
        'npx -y docs@1.0.0' a => npm docs 1.0.0 [a]
        ${NPX:-npx} docs@1.0.0 => npm docs 1.0.0
        "#,
    );
}

#[test]
fn a_bridge_is_the_remote_server_behind_it() {
    assert_launches(
        r"
        npx -y mcp-remote@0.1.0 https://example.com/mcp 9696 => remote https://example.com/mcp
        npx mcp-remote --header 'A: b' --transport http-only --allow-http http://a.test => remote http://a.test
        cmd /c npx -p mcp-remote@latest mcp-remote https://example.com/sse => remote https://example.com/sse
        /usr/local/bin/mcp-remote https://example.com/mcp?token=abcd1234 => remote https://example.com/mcp?token=***
        npx supergateway --sse https://example.com/sse => remote https://example.com/sse
        uvx mcp-proxy -H A b https://example.com/sse => remote https://example.com/sse
        ",
    );
}

#[test]
fn the_users_own_code_is_local_whatever_runs_it() {
    for line in [
        "node dist/index.js",
        "npx -y tsx src/index.ts",
        "npx ./server",
        "npx ${workspaceFolder}/server",
        "npm run mcp",
        "pnpm exec docs",
        "bun run src/index.ts",
        "uv --directory /src run docs",
        "uv run --with mcp mcp run server.py",
        "uvx --from . docs",
        "uvx fastmcp run server.py",
        "python -m docs",
        "docker exec -i docs serve",
        "docker compose run docs",
        "bash start.sh npx docs",
        "'/opt/My Tools/docs' npx",
        "npx",
    ] {
        assert_eq!(of(line).kind.as_str(), "local", "{line}");
    }
}

#[test]
fn another_registry_is_noticed_however_it_is_chosen() {
    for line in [
        "npx --registry https://a.test docs",
        "npx --@example:registry=https://a.test @example/docs",
        "npm exec docs --registry https://a.test",
        "env NPM_CONFIG_REGISTRY=https://a.test npx docs",
        "uvx --index mine=https://a.test docs",
        "sh -c 'export UV_INDEX_URL=https://a.test; uvx docs'",
    ] {
        assert_eq!(of(line).options.registries, ["https://a.test"], "{line}");
    }
    for line in [
        "npx --registry https://registry.npmjs.org/ docs",
        "npx docs --registry https://a.test",
    ] {
        assert!(of(line).options.registries.is_empty(), "{line}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn no_command_line_panics(
        program in "npx|npm|pnpm|uvx|uv|docker|cmd|sh|pwsh|env|mcp-remote|python|deno",
        args in prop::collection::vec(r#"run|exec|dlx|-c|/c|-p|--from|-H|(://|\$env:|\$\{|:-|git\+|[-a@:/=é"'$ {}()&|\\])*"#, 0..6),
    ) {
        let identity = Identity::of_argv(&[vec![program], args].concat());
        prop_assert!(identity.to_string().starts_with(identity.kind.as_str()));
    }
}
