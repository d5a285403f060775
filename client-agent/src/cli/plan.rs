//! `roster policy plan`, and bringing edits that were made outside a policy file into it.

use std::{fmt::Write, path::Path};

use mcp_roster_policy::{
    Digest, Policy, limits,
    wire::{Impact, Plan, Step},
};
use reqwest::Method;
use serde_json::json;

use super::{
    calls,
    console::{Console, count},
    login, policy, publish,
};
use crate::{
    error::{Error, Result},
    lock,
    registry::Registry,
    text,
};

pub async fn run(file: &Path, overwrite: bool, console: Console) -> Result<()> {
    let (policy, _) = policy::read(file, console)?;
    let plan = fetch(&login::registry()?, &policy).await?;
    console.print(&json!(plan), words(&plan));
    if plan.reverts.is_empty() || overwrite {
        return Ok(());
    }
    Err(Error::refused(
        "`apply` would refuse this file, since it undoes edits that were made outside it",
    )
    .hint(way_on(file)))
}

/// What to do about a file that would undo others' edits.
pub fn way_on(file: &Path) -> String {
    format!(
        "keep them with `roster policy export policy {} --write`, or undo them with `--overwrite`",
        file.display()
    )
}

/// Prints `file`, or rewrites it, with each entry that was edited outside it as the registry has it.
pub async fn bring_in(file: &Path, write: bool, console: Console) -> Result<()> {
    let lock_path = lock::file::beside(file).ok_or_else(|| {
        Error::bad_input("edits cannot be brought into standard input").hint("name the policy file")
    })?;
    let bytes = text::read_bytes(file, limits::POLICY_BYTES)?;
    let (mut own, _) = policy::read(file, console)?;
    let registry = login::registry()?;
    let plan = fetch(&registry, &own).await?;
    let (mut current, revision) = publish::current(&registry).await?;
    if revision != plan.revision {
        return Err(
            Error::failure("someone published just now; nothing was changed")
                .hint("run the command again"),
        );
    }
    let their_locks = current.locks.clone().unwrap_or_default();
    current.name_locks(&Policy::default());
    own.name_locks(&current);
    let merged = own.with_edits(&current, &plan.reverts);
    let text = merged
        .as_ref()
        .and_then(|merged| merged.write_into(&bytes, policy::syntax(file)));
    let Some((merged, text)) = merged.zip(text) else {
        let edits = plan
            .reverts
            .iter()
            .map(|revert| format!("\n{}", revert.edit));
        return Err(Error::failure(format_args!(
            "these edits do not fit into {}, since they clash with its other changes, anchors or `locks`:{}",
            file.display(),
            String::from_iter(edits)
        ))
        .hint("make them by hand; `roster policy export policy` prints the policy in force"));
    };
    own.changes_to(&merged)
        .iter()
        .for_each(|change| console.tell(change));
    if !write {
        let content = encoding_rs::UTF_8.decode(&text).0;
        console.print_file(&json!({"content": content, "edits": plan.reverts}), &text);
        return Ok(());
    }

    let changed = !plan.reverts.is_empty();
    if changed {
        console.confirm_at_terminal(format_args!("This changes {}", file.display()))?;
        if text::read_bytes(file, limits::POLICY_BYTES)? != bytes {
            return Err(Error::failure(format_args!(
                "{} changed meanwhile, and was left alone",
                file.display()
            ))
            .hint("run the command again"));
        }
        lock::file::replace(file, &text)?;
        if let Some(before) = lock::file::read(&lock_path)? {
            let mut locks = before.clone();
            for (name, launch) in merged.pins() {
                // Where the file's own lock stands, the merged pin names that one.
                let theirs = their_locks.get(name, &launch);
                if let Some(theirs) =
                    theirs.filter(|lock| launch.lock == Some(Digest::of(lock.blob())))
                {
                    locks
                        .servers
                        .entry(name.clone())
                        .or_default()
                        .insert(0, theirs.clone());
                }
            }
            locks.keep_those_of(&merged);
            if locks != before {
                lock::file::write(&lock_path, &locks)?;
            }
        }
    }
    let words = match changed {
        true => format!(
            "Brought {} into {}.",
            count(plan.reverts.len(), "edit"),
            file.display()
        ),
        false => format!("{} already has every edit.", file.display()),
    };
    console.print(&json!({"changed": changed, "edits": plan.reverts}), words);
    Ok(())
}

/// Each subject with its steps below it. `!` marks those for security review, and `-` those that only take away.
pub fn steps_in_words(steps: &[Step]) -> String {
    let mut text = String::new();
    for of_subject in steps.chunk_by(|a, b| a.subject == b.subject) {
        let _ = writeln!(text, "{}", of_subject[0].subject);
        for Step {
            change,
            review,
            narrows,
            ..
        } in of_subject
        {
            let _ = match review {
                Some(review) => writeln!(text, "  ! {change}  [security review: {review}]"),
                None if *narrows => writeln!(text, "  - {change}"),
                None => writeln!(text, "    {change}"),
            };
        }
    }
    text
}

/// The blast radius, to follow the steps.
pub fn impact_in_words(impact: Option<&Impact>) -> String {
    impact.map_or_else(String::new, |impact| {
        format!("\nblast radius\n    {}\n", impact.lines().join("\n    "))
    })
}

async fn fetch(registry: &Registry, policy: &Policy) -> Result<Plan> {
    let request = registry
        .request(Method::POST, "v1/policy/plan")
        .json(policy);
    calls::send(registry, request).await
}

fn words(plan: &Plan) -> String {
    if plan.steps.is_empty() {
        return format!(
            "Nothing would change; revision {} would stay in force.",
            plan.revision
        );
    }
    let mut text = steps_in_words(&plan.steps) + &impact_in_words(plan.impact.as_ref());
    let marked = plan.steps.iter().filter(|step| step.review.is_some());
    let _ = write!(
        text,
        "\nAgainst revision {}: {}, {} for security review. ",
        plan.revision,
        count(plan.steps.len(), "step"),
        marked.count()
    );
    text += &match plan.approvals_needed as usize {
        0 => "It would apply at once.".to_owned(),
        needed => format!("It would wait for {}.", count(needed, "approval")),
    };
    if !plan.reverts.is_empty() {
        text += "\n\nIt would undo these edits, which were made outside the file:";
        text.extend(
            plan.reverts
                .iter()
                .map(|revert| format!("\n  {}", revert.edit)),
        );
    }
    text
}
