//! A launchd agent.

use super::{Account, Plan, Service, text, words, xml};

pub fn plan(service: &Service, account: &Account) -> Plan {
    let (label, domain) = (&service.name, format!("gui/{}", account.id));
    let file = account
        .home
        .join(format!("Library/LaunchAgents/{label}.plist"));
    let log = xml(&text(
        &account.home.join(format!("Library/Logs/{label}.log")),
    ));
    let string = |value: &String| format!("<string>{}</string>", xml(value));
    let command: String = service.command.iter().map(string).collect();
    let variables: String = service
        .variables
        .iter()
        .map(|(name, value)| format!("<key>{}</key>{}", xml(name), string(value)))
        .collect();
    let content = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{label}</string>
  <key>ProgramArguments</key><array>{command}</array>
  <key>EnvironmentVariables</key><dict>{variables}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>StandardOutPath</key><string>{log}</string>
  <key>StandardErrorPath</key><string>{log}</string>
</dict>
</plist>
"#
    );
    Plan {
        content: content.into_bytes(),
        manager: "launchctl",
        halt: words(&["bootout", &format!("{domain}/{label}")]),
        lingers: Some(words(&["print", &format!("{domain}/{label}")])),
        start: vec![words(&["bootstrap", &domain, &text(&file)])],
        forget: Vec::new(),
        file,
    }
}
