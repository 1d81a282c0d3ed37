//! A server on loopback, which can misbehave. It answers as a proxy too, because it looks only at a path's last part.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Answer {
    File,
    Status(u16),
    /// A page of HTML that claims success.
    ErrorPage,
    /// The file, with one byte changed.
    Altered,
    /// Half of the file, and then the connection closes.
    Cut,
    /// Half of the file, and then nothing until the client hangs up.
    Stall,
    /// The file, after a second.
    Late,
    Endless,
    Redirect,
}

#[derive(Default)]
struct State {
    /// The last stays for all later requests.
    answers: VecDeque<Answer>,
    /// Each with its headers.
    requests: Vec<String>,
}

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn start(folder: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}/v1/", listener.local_addr().unwrap()), state: Arc::default() };
        let state = server.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, folder) = (state.clone(), folder.clone());
                // A client may hang up at any time.
                thread::spawn(move || _ = serve(stream, &folder, &state));
            }
        });
        server
    }

    /// Sets the answers to the next requests, and forgets the earlier ones.
    pub fn answer(&self, answers: &[Answer]) {
        *self.state.lock().unwrap() = State { answers: answers.iter().copied().collect(), requests: Vec::new() };
    }

    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }
}

fn serve(mut stream: TcpStream, folder: &Path, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let request = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
    let name = request.split([' ', '?']).nth(1).unwrap_or_default().rsplit('/').next().unwrap().to_owned();
    let answer = {
        let State { answers, requests } = &mut *state.lock().unwrap();
        requests.push(request);
        if answers.len() > 1 { answers.pop_front() } else { answers.front().copied() }
    };
    let head = |status: u16, field: String| {
        format!("HTTP/1.1 {status} X\r\nConnection: close\r\n{field}\r\n\r\n").into_bytes()
    };
    let whole = |status, body: &[u8]| [&head(status, format!("Content-Length: {}", body.len()))[..], body].concat();
    let Ok(mut file) = std::fs::read(folder.join(&name)) else { return stream.write_all(&whole(404, b"")) };
    let half = |file: &[u8]| {
        let mut bytes = whole(200, file);
        bytes.truncate(bytes.len() - file.len() / 2);
        bytes
    };
    match answer.unwrap_or(Answer::File) {
        Answer::File => stream.write_all(&whole(200, &file)),
        Answer::Status(status) => stream.write_all(&whole(status, b"<html>No.</html>")),
        Answer::ErrorPage => stream.write_all(&whole(200, b"<html>Sign in.</html>")),
        Answer::Altered => {
            *file.last_mut().unwrap() ^= 1;
            stream.write_all(&whole(200, &file))
        }
        Answer::Cut => stream.write_all(&half(&file)),
        Answer::Stall => stream.write_all(&half(&file)).and_then(|()| stream.read(&mut [0])).map(drop),
        Answer::Late => {
            thread::sleep(Duration::from_secs(1));
            stream.write_all(&whole(200, &file))
        }
        Answer::Endless => {
            stream.write_all(&head(200, "Server: endless".to_owned()))?;
            loop {
                stream.write_all(&file)?;
            }
        }
        Answer::Redirect => {
            stream.write_all(&head(302, format!("Content-Length: 0\r\nLocation: /moved/{name}?token=secret")))
        }
    }
}
