//! A small HTTP server: a thread and one request for each connection, all within limits.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::{ServerConfig, ServerConnection, StreamOwned};

const MOST_CONNECTIONS: usize = 64;
const MOST_HEAD_BYTES: usize = 16 << 10;
const MOST_BODY_BYTES: usize = 256 << 10;
/// For the whole of a request, so that one which trickles in cannot keep its place.
const REQUEST_TIME: Duration = Duration::from_secs(5);
/// An answer must be taken at this many bytes a second, after as long again.
const SLOWEST_READER: u64 = 50_000;
const HEADERS: &str = "Connection: close\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n\
    Referrer-Policy: no-referrer\r\nCross-Origin-Resource-Policy: same-origin\r\n\
    Content-Security-Policy: default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'\r\n";

/// An address to serve at. A port alone is on loopback.
pub(crate) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    let on_loopback = port.map(|port| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback.or_else(|_| text.parse()).map_err(|_| match Path::new(text).is_file() {
        true => "that is a file; put this flag after it",
        false => "give a port, such as 8080, or an IP address and a port, such as 127.0.0.1:8080",
    })
}

pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) query: Vec<(String, String)>,
    headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
    /// The address of ours that it came to.
    pub(crate) local: SocketAddr,
}

impl Request {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
    }

    pub(crate) fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a String> {
        self.query.iter().filter(move |(own, _)| own == name).map(|(_, value)| value)
    }
}

pub(crate) struct Response {
    status: u16,
    kind: &'static str,
    length: u64,
    body: Box<dyn Read>,
}

impl Response {
    pub(crate) fn new(status: u16, kind: &'static str, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        Self { status, kind, length: body.len() as u64, body: Box::new(io::Cursor::new(body)) }
    }

    pub(crate) fn text(status: u16, text: &str) -> Self {
        Self::new(status, "text/plain; charset=utf-8", format!("{text}\n"))
    }

    pub(crate) fn file(file: File) -> io::Result<Self> {
        Ok(Self { status: 200, kind: "application/octet-stream", length: file.metadata()?.len(), body: Box::new(file) })
    }
}

/// A socket whose reads and writes fail after a deadline.
struct Timed(TcpStream, Arc<std::sync::Mutex<Instant>>);

impl Timed {
    fn left(&self) -> io::Result<Option<Duration>> {
        let deadline = *self.1.lock().map_err(|_| io::ErrorKind::Other)?;
        deadline.checked_duration_since(Instant::now()).map(Some).ok_or(io::ErrorKind::TimedOut.into())
    }
}

impl Read for Timed {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.set_read_timeout(self.left()?)?;
        self.0.read(bytes)
    }
}

impl Write for Timed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.set_write_timeout(self.left()?)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The request, or the answer that refuses it.
fn read(stream: &mut impl Read, local: SocketAddr) -> io::Result<Result<Request, Response>> {
    let mut bytes = vec![0; MOST_HEAD_BYTES];
    let mut filled = 0;
    while filled < bytes.len() {
        filled +=
            Some(stream.read(&mut bytes[filled..])?).filter(|&count| count > 0).ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut head = httparse::Request::new(&mut headers);
        let end = match head.parse(&bytes[..filled]) {
            Ok(httparse::Status::Complete(end)) => end,
            Ok(httparse::Status::Partial) => continue,
            Err(error) => return Ok(Err(Response::text(400, &error.to_string()))),
        };
        let target = head.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut request = Request {
            method: head.method.unwrap_or_default().into(),
            path: path.into(),
            query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            headers: head
                .headers
                .iter()
                .map(|own| (own.name.into(), String::from_utf8_lossy(own.value).into()))
                .collect(),
            body: Vec::new(),
            local,
        };
        let length = request.header("content-length").map_or(Some(0), |length| length.parse().ok());
        let Some(length) =
            length.filter(|&length| length <= MOST_BODY_BYTES && request.header("transfer-encoding").is_none())
        else {
            return Ok(Err(Response::text(413, "a body needs a Content-Length of up to 256 KiB")));
        };
        request.body.resize(length, 0);
        (&bytes[end..filled]).chain(stream).read_exact(&mut request.body)?;
        return Ok(Ok(request));
    }
    Ok(Err(Response::text(431, "the headers are over 16 KiB")))
}

type Answer = dyn Fn(&Request) -> Response + Send + Sync;

fn converse(
    stream: &mut (impl Read + Write),
    local: SocketAddr,
    allow: impl Fn(Duration),
    answer: &Answer,
) -> io::Result<()> {
    let Response { status, kind, length, mut body } =
        read(stream, local)?.map_or_else(|refusal| refusal, |request| answer(&request));
    allow(REQUEST_TIME + Duration::from_secs(length / SLOWEST_READER));
    let reason = if status == 200 { "OK" } else { "Refused" };
    stream.write_all(
        format!("HTTP/1.1 {status} {reason}\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n{HEADERS}\r\n")
            .as_bytes(),
    )?;
    io::copy(&mut body, stream)?;
    stream.flush()
}

fn attend(socket: TcpStream, tls: Option<Arc<ServerConfig>>, answer: &Answer) -> io::Result<()> {
    let local = socket.local_addr()?;
    socket.set_nodelay(true)?;
    let deadline = Arc::new(std::sync::Mutex::new(Instant::now() + REQUEST_TIME));
    let allow = |time: Duration| deadline.lock().into_iter().for_each(|mut deadline| *deadline = Instant::now() + time);
    let mut timed = Timed(socket, deadline.clone());
    if let Some(config) = tls {
        let mut secure = StreamOwned::new(ServerConnection::new(config).map_err(io::Error::other)?, &mut timed);
        converse(&mut secure, local, allow, answer)?;
        secure.conn.send_close_notify();
        secure.flush()?;
    } else {
        converse(&mut timed, local, allow, answer)?;
    }
    // Closing with bytes unread would reset the connection, and could take the answer with it.
    timed.0.shutdown(Shutdown::Write)?;
    allow(REQUEST_TIME / 10);
    io::copy(&mut timed, &mut io::sink()).map(drop)
}

/// The frames come first, even in a run that has real-time priority. Threads that this one starts inherit it.
fn give_way() {
    // SAFETY: these change only the calling thread's scheduling.
    unsafe {
        libc::sched_setscheduler(0, libc::SCHED_OTHER, &libc::sched_param { sched_priority: 0 });
        libc::setpriority(libc::PRIO_PROCESS, 0, 10);
    }
}

/// Answers at `address` for as long as the process lives, and returns the address that it got.
pub(crate) fn serve(
    address: SocketAddr,
    tls: Option<Arc<ServerConfig>>,
    answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind(address)?;
    let bound = listener.local_addr()?;
    let answer: Arc<Answer> = Arc::new(answer);
    let accept = move || {
        give_way();
        for socket in listener.incoming() {
            match socket {
                // Each open connection holds the answer.
                Ok(_) if Arc::strong_count(&answer) > MOST_CONNECTIONS => {}
                Ok(socket) => {
                    let answer = answer.clone();
                    let tls = tls.clone();
                    // A client that has gone needs no answer.
                    drop(
                        std::thread::Builder::new()
                            .name("request".into())
                            .spawn(move || drop(attend(socket, tls, &*answer))),
                    );
                }
                Err(_) => std::thread::sleep(REQUEST_TIME / 50),
            }
        }
    };
    std::thread::Builder::new().name("http".into()).spawn(accept).map(|_| bound)
}
