//! The README and `docs/`: their commands work, their policies are valid and their links lead somewhere.

mod commands;
mod page;
mod quick_start;

use std::{fs, process::Command};

use mcp_roster_e2e::Laptop;
use page::{Page, repository};

#[test]
fn every_example_policy_passes_the_check() {
    let laptop = Laptop::unenrolled();
    let mut policies = Vec::new();
    for page in Page::all() {
        let blocks = page.blocks("yaml");
        policies.extend(blocks.map(|block| (page.path.clone(), block.to_owned())));
    }
    assert!(!policies.is_empty());
    for file in fs::read_dir(repository().join("examples")).unwrap() {
        let path = file.unwrap().path();
        if path.extension().is_some_and(|it| it == "yaml") {
            policies.push((path.clone(), fs::read_to_string(path).unwrap()));
        }
    }
    for (path, policy) in policies {
        let checked = laptop.roster_with_input(&["policy", "check", "-"], &policy);
        let faults = checked.stderr;
        assert_eq!(checked.code, Some(0), "in {path:?}:\n{policy}\n{faults}");
    }
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in Page::all() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.path.clone(),
                file => page.path.with_file_name(file),
            };
            let has_heading = || Page::read(&target).anchors.iter().any(|it| it == anchor);
            if !(target.exists() && (anchor.is_empty() || has_heading())) {
                broken.push((page.path.clone(), link.clone()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_failure_names_a_test_that_exists() {
    let mut search = Command::new("grep");
    search.args(["-rhoE", "--include=*.rs", r"fn \w+\("]);
    search.args(["client-agent", "e2e", "platform", "policy", "server"]);
    let found = search.current_dir(repository()).output().unwrap();
    let functions = String::from_utf8(found.stdout).unwrap();

    let mut names = Page::read(&repository().join("docs/failures.md")).spans;
    names.retain(|span| span.matches('_').count() > 2);
    assert!(!names.is_empty());
    names.retain(|name| !functions.contains(&format!("fn {name}")));
    assert!(names.is_empty(), "{names:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = Page::readme();
    for Page { path, .. } in Page::all().iter().filter(|it| it.path != readme.path) {
        let leads_there = |link| repository().join(link) == *path;
        assert!(readme.links.iter().any(leads_there), "{path:?}");
    }
}
