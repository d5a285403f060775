//! Programs come only from where `PATH` plainly says, and servers inherit nothing that loads code.

use std::path::{Path, PathBuf};
use std::{env, fs};

use mcp_roster_platform::system::{find_program, is_base_variable, same_variable, venv_program};

tests! {
    first_program_that_can_run_is_found,
    programs_never_come_from_the_current_folder,
    venv_program_follows_the_systems_layout,
    base_variables_hold_settings_but_no_code_or_secrets,
    only_windows_ignores_the_case_of_variables,
    #[cfg(unix)]
    names_agree_with_the_systems_own_tools,
}

fn first_program_that_can_run_is_found() {
    let root = tempfile::tempdir().unwrap();
    let folders = ["plain", "folder", "first", "second"].map(|name| root.path().join(name));
    for folder in &folders {
        fs::create_dir(folder).unwrap();
    }
    fs::write(folders[0].join("tool"), "").unwrap();
    fs::create_dir(folders[1].join("tool")).unwrap();
    let first = install_tool(&folders[2]);
    install_tool(&folders[3]);
    let path = env::join_paths(&folders).unwrap();
    assert_eq!(find_program("tool", &path), Some(first));
    assert_eq!(find_program("other", &path), None);
    assert_eq!(find_program("../first/tool", &path), None);
}

fn programs_never_come_from_the_current_folder() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("bin")).unwrap();
    install_tool(root.path());
    install_tool(&root.path().join("bin"));
    let found = |path: &Path| {
        let mut finder = crate::fixture::command(&["find-tool"]);
        let finder = finder.current_dir(root.path()).env("PATH", path);
        finder.output().unwrap().stdout == b"true\n"
    };
    assert!(found(root.path()));
    for path in ["", ".", "bin"] {
        assert!(!found(path.as_ref()), "{path:?}");
    }
}

fn venv_program_follows_the_systems_layout() {
    let expected = if cfg!(windows) {
        "v/Scripts/a.b.exe"
    } else {
        "v/bin/a.b"
    };
    assert_eq!(venv_program("v".as_ref(), "a.b"), Path::new(expected));
}

fn base_variables_hold_settings_but_no_code_or_secrets() {
    for name in "PATH HOME LC_ALL TZ TMPDIR https_proxy SSL_CERT_FILE".split(' ') {
        assert!(is_base_variable(name.as_ref()), "{name}");
    }
    let loaders = "NODE_OPTIONS NODE_PATH PYTHONPATH LD_PRELOAD DYLD_INSERT_LIBRARIES BASH_ENV";
    for name in loaders
        .split(' ')
        .chain(["GITHUB_TOKEN", "LC_TOKEN", "ROSTER_HOME"])
    {
        assert!(!is_base_variable(name.as_ref()), "{name}");
    }
}

fn only_windows_ignores_the_case_of_variables() {
    assert!(same_variable("PATH".as_ref(), "PATH".as_ref()));
    assert_eq!(
        same_variable("Path".as_ref(), "PATH".as_ref()),
        cfg!(windows)
    );
}

#[cfg(unix)]
fn names_agree_with_the_systems_own_tools() {
    use mcp_roster_platform::system::{host_name, user_name};

    let answer = |program, flag| {
        let output = std::process::Command::new(program)
            .arg(flag)
            .output()
            .unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        output.status.success().then(|| text.trim_end().to_owned())
    };
    assert_eq!(host_name(), answer("uname", "-n"));
    // `id` fails for a user who has no account, where we fall back to variables.
    if let Some(name) = answer("id", "-un") {
        assert_eq!(user_name(), Some(name));
    }
}

fn install_tool(folder: &Path) -> PathBuf {
    let path = folder.join(if cfg!(windows) { "tool.cmd" } else { "tool" });
    fs::write(&path, "").unwrap();
    #[cfg(unix)]
    fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    path
}
