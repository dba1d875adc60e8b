use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::{Outcome, Project};

/// `gpuledger serve` on a free loopback port. It stops when dropped.
pub struct Served {
    child: Child,
    pub url: String,
    /// The secret of the sign-in link that it printed, or empty.
    pub link_token: String,
    log: tempfile::NamedTempFile,
    laptop: Project,
    as_of: Option<String>,
}

pub struct Page {
    pub status: u16,
    pub head: String,
    pub body: String,
}

/// The words of a command line, split as a shell would.
pub fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

impl Project {
    /// As `command`, from one line.
    pub fn cli(&self, line: &str) -> Outcome {
        self.command(&words(line).iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// `team` may be `*`.
    pub fn token(&self, person: &str, role: &str, team: &str) -> String {
        let teams: &[&str] = if team == "*" { &["--all-teams"] } else { &["--team", team] };
        let outcome = self.command(&[&["token", "create", "--person", person, "--role", role], teams].concat());
        outcome.exits(0).stdout.trim().to_owned()
    }

    /// With the project's clock.
    pub fn serve(&self) -> Served {
        let mut served = Served::by(self.with_settings().args(["serve", "--listen", "127.0.0.1:0"]));
        served.as_of = Some(self.as_of.clone());
        served
    }
}

impl Served {
    pub fn by(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let mut lines = output.by_ref().lines().map_while(Result::ok);
        let url = lines.find_map(|line| Some(line.strip_prefix("Serving on ")?.to_owned()));
        let url = url.unwrap_or_else(|| panic!("the server did not start: {:?}", std::fs::read_to_string(&log)));
        // The link is in the same write as the address.
        let rest = String::from_utf8_lossy(output.buffer());
        let link_token = rest.split_once("/sign-in?token=").unwrap_or_default().1.trim().to_owned();
        Self { child, url, link_token, log, laptop: Project::new(""), as_of: None }
    }

    /// What it has written to standard error.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Its exit code after SIGTERM.
    pub fn terminate(mut self) -> Option<i32> {
        self.send("GET", "/healthz", &[], "").is(200);
        Command::new("sh").args(["-c", &format!("kill -TERM {}", self.child.id())]).status().unwrap();
        self.child.wait().unwrap().code()
    }

    /// A gate command, from a folder that has no data and with the server's clock.
    pub fn gate_command(&self, token: &str, line: &str) -> Command {
        let mut command = self.laptop.bare_command();
        command.args(self.as_of.iter().flat_map(|time| ["--as-of", time]));
        command.env("GPULEDGER_TOKEN", token).args(["gate", "--server", &self.url]).args(words(line));
        command
    }

    pub fn gate(&self, token: &str, line: &str) -> Outcome {
        Outcome::of(&mut self.gate_command(token, line))
    }

    pub fn get(&self, token: &str, path: &str) -> Page {
        self.send("GET", path, &[("Authorization", &format!("Bearer {token}"))], "")
    }

    pub fn post(&self, token: &str, path: &str, body: &Value) -> Page {
        let headers = [("Authorization", &*format!("Bearer {token}")), ("Content-Type", "application/json")];
        self.send("POST", path, &headers, &body.to_string())
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Page {
        let address = self.url.trim_start_matches("http://");
        let host = [("Host", address)].into_iter().filter(|_| headers.iter().all(|(name, _)| *name != "Host"));
        let headers: String =
            host.chain(headers.iter().copied()).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(address).unwrap();
        // The server may answer before it has read a body that is too large.
        write!(stream, "{method} {path} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()).ok();
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).ok();
        let answer = String::from_utf8_lossy(&answer);
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Page { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
        let log = self.log();
        assert!(std::thread::panicking() || !log.contains("panicked"), "{log}");
    }
}

impl Page {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.body.contains(words), "{words:?} is not in:\n{}", self.body);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

impl Outcome {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
