//! A systemd user unit.

use super::{Account, Plan, Service, words};

pub fn plan(service: &Service, account: &Account) -> Plan {
    let unit = format!("{}.service", service.name);
    let command: Vec<_> = service.command.iter().map(|word| quoted(word)).collect();
    let variables: String = service
        .variables
        .iter()
        .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
        .collect();
    let content = format!(
        "[Unit]\nDescription={}\n\n\
         [Service]\nExecStart={}\n{variables}Restart=always\nRestartSec=10\n\n\
         [Install]\nWantedBy=default.target\n",
        service.description,
        command.join(" ")
    );
    Plan {
        file: account.settings.join("systemd/user").join(&unit),
        content: content.into_bytes(),
        manager: "systemctl",
        halt: words(&["--user", "stop", &unit]),
        lingers: None,
        start: vec![
            words(&["--user", "daemon-reload"]),
            words(&["--user", "enable", "--now", &unit]),
        ],
        forget: vec![words(&["--user", "disable", &unit])],
    }
}

fn quoted(word: &str) -> String {
    let escaped = word.replace('\\', r"\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('%', "%%"))
}
