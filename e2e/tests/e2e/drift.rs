//! The design's drift table, row by row, with real processes.

use mcp_roster_e2e::{Org, stub};

#[test]
fn removed_server_is_stopped_while_the_host_stays_connected() {
    let org = Org::allowing("files", stub::entry(&[]));
    let host = org.laptop().connect("files");
    let server = host.next_server();
    assert_eq!(host.tools(), stub::TOOLS);
    org.admin.remove("files");
    host.wait_for_tools(&[]);
    server.wait_for_exit();
}
