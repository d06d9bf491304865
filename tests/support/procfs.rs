//! Process information from Linux's `/proc`.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

/// Returns the ids of all processes.
pub fn list_pids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// Returns the ids of the children of `parent_pid`, including those that have exited but are not yet reaped.
pub fn list_child_pids(parent_pid: u32) -> Vec<u32> {
    let parent_line = format!("PPid:\t{parent_pid}\n");
    list_pids().filter(|&pid| has_text_in_file(pid, "status", &parent_line)).collect()
}

/// Returns whether `/proc/{pid}/{file_name}` is readable and contains `text`.
pub fn has_text_in_file(pid: u32, file_name: &str, text: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/{file_name}")).is_ok_and(|content| content.contains(text))
}

/// Returns a memory `field` of `/proc/{pid}/status`, such as `VmRSS`, in bytes, or `None` if the process has exited.
pub fn read_memory_bytes(pid: u32, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.lines().find(|line| line.starts_with(field))?.split_whitespace().nth(1)?;
    Some(kibibytes.parse::<u64>().unwrap() * 1024)
}

/// Converts a process id to the type that system calls take.
pub fn to_system_pid(pid: u32) -> Pid {
    Pid::from_raw(pid.cast_signed()).unwrap()
}

/// Sends SIGKILL to `pid`.
pub fn send_kill_signal(pid: u32) {
    kill_process(to_system_pid(pid), Signal::KILL).unwrap();
}
