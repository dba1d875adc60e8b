use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

/// Answers each message's recipient with the next of these codes, and then takes every message.
pub fn mail_server(mut refusals: Vec<u16>) -> (String, mpsc::Receiver<String>) {
    let (listener, (sender, mails)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("smtp://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
            let mut answer = |code: u16| write!(stream, "{code} noted\r\n").ok();
            answer(220);
            while let Some(line) = lines.next() {
                if line == "DATA" {
                    answer(354);
                    sender.send(lines.by_ref().take_while(|line| line != ".").collect::<Vec<_>>().join("\n")).ok();
                }
                answer(if line.starts_with("RCPT") { refusals.pop().unwrap_or(250) } else { 250 });
            }
        }
    });
    (url, mails)
}
