//! A scheduled task on Windows.

use super::{Account, Plan, Service, text, words, xml};

pub fn plan(service: &Service, account: &Account) -> Plan {
    // All of a machine's users share one list of tasks.
    let (name, user) = (format!("{}-{}", service.name, account.id), &account.id);
    let file = account
        .home
        .join(format!(r"AppData\Local\Roster\{}.xml", service.name));
    let command: Vec<_> = service
        .command
        .iter()
        .map(|it| format!("\"{}\"", xml(it)))
        .collect();
    // A task has no restart that covers every exit, so a trigger repeats, and is ignored while it runs. The sign-in's would
    // not repeat before the next sign-in. The headless console keeps a window from opening.
    let content = format!(
        r#"<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>{}</Description></RegistrationInfo>
  <Triggers>
    <LogonTrigger><UserId>{user}</UserId></LogonTrigger>
    <TimeTrigger>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary>
      <Repetition><Interval>PT1M</Interval></Repetition>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="User"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
  </Settings>
  <Actions Context="User">
    <Exec><Command>%SystemRoot%\System32\conhost.exe</Command><Arguments>--headless {}</Arguments></Exec>
  </Actions>
</Task>
"#,
        xml(&service.description),
        command.join(" ")
    );
    let units = "\u{feff}".encode_utf16().chain(content.encode_utf16());
    Plan {
        content: units.flat_map(u16::to_le_bytes).collect(),
        manager: "schtasks",
        halt: words(&["/End", "/TN", &name]),
        lingers: None,
        start: vec![
            words(&["/Create", "/F", "/TN", &name, "/XML", &text(&file)]),
            words(&["/Run", "/TN", &name]),
        ],
        forget: vec![words(&["/Delete", "/F", "/TN", &name])],
        file,
    }
}
