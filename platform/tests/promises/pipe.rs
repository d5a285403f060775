//! Pipes wait when they should, and never when they should not.

use std::io::ErrorKind;
use std::thread;

use crate::fixture::{launch, start};

tests! {
    write_all_delivers_more_than_a_pipe_holds,
    stopping_frees_a_writer_that_the_child_never_reads,
    #[cfg(unix)]
    try_write_fills_the_pipe_and_then_answers_zero,
    #[cfg(unix)]
    standard_streams_block_on_non_blocking_descriptors,
}

fn large_text() -> String {
    (0..300_000).map(|number| format!("{number}\n")).collect()
}

fn write_all_delivers_more_than_a_pipe_holds() {
    let mut tree = start(launch(&["echo"]));
    let input = tree.input;
    thread::spawn(move || input.write_all(large_text().as_bytes()).unwrap());
    assert!(tree.output.rest() == large_text());
}

fn stopping_frees_a_writer_that_the_child_never_reads() {
    let mut tree = start(launch(&["await-line", "ready", "stay"]));
    thread::scope(|scope| {
        let writer = scope.spawn(|| tree.input.write_all(large_text().as_bytes()));
        tree.output.id();
        tree.stopper.stop();
        let error = writer.join().unwrap().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BrokenPipe);
    });
}

#[cfg(unix)]
fn try_write_fills_the_pipe_and_then_answers_zero() {
    let tree = start(launch(&["stay"]));
    let text = large_text();
    let try_write = || tree.input.try_write(text.as_bytes()).unwrap();
    assert!((1..text.len()).contains(&try_write()));
    while try_write() != 0 {}
}

#[cfg(unix)]
fn standard_streams_block_on_non_blocking_descriptors() {
    use std::io::{self, Write};

    use rustix::fs::{OFlags, fcntl_getfl};

    use crate::fixture::{Output, command};

    let (child_input, mut input) = io::pipe().unwrap();
    let (output, child_output) = io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&child_input, true).unwrap();
    rustix::io::ioctl_fionbio(&child_output, true).unwrap();
    let mut child = command(&["echo"])
        .stdin(child_input.try_clone().unwrap())
        .stdout(child_output)
        .spawn()
        .unwrap();

    // Taking turns leaves the child's input empty; the large text then fills its output.
    let mut output = Output::new(output);
    for _ in 0..100 {
        input.write_all(b"turn\n").unwrap();
        assert_eq!(output.line(), "turn");
    }
    thread::spawn(move || input.write_all(large_text().as_bytes()).unwrap());
    assert!(output.rest() == large_text());
    assert!(child.wait().unwrap().success());
    assert!(
        fcntl_getfl(&child_input)
            .unwrap()
            .contains(OFlags::NONBLOCK)
    );
}
