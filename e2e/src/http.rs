//! Just enough of an HTTP server for loopback stand-ins: one request to a connection, and full
//! control of the bytes that come back.

use std::{
    io,
    sync::{Arc, LazyLock},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    runtime::{Builder, Runtime},
    task::{JoinHandle, JoinSet},
};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).enable_all().build().unwrap()
});

/// It stops serving when it is dropped.
pub struct Server {
    pub url: String,
    task: JoinHandle<()>,
}

pub struct Request {
    /// The path and the query.
    pub target: String,
    /// The request as it can be passed on. It asks for a plain answer and then the end.
    pub bytes: Vec<u8>,
}

impl Server {
    /// `answer` gives a whole response, or none to hang up. It is dropped if the client leaves.
    pub fn start<F>(answer: impl Fn(Request) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<Vec<u8>>> + Send + 'static,
    {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answer = Arc::new(answer);
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let answer = answer.clone();
                connections.spawn(async move {
                    let mut stream = BufReader::new(stream);
                    let request = read_request(&mut stream).await?;
                    let response = tokio::select! {
                        response = answer(request) => response,
                        _ = stream.read_u8() => None,
                    };
                    stream.write_all(&response.unwrap_or_default()).await
                });
            }
        });
        Self { url, task }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub fn response(status: &str, content_type: &str, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status}\r\ncontent-type: {content_type}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

async fn read_request(stream: &mut BufReader<TcpStream>) -> io::Result<Request> {
    let (mut head, mut length) = (String::new(), 0);
    loop {
        let mut line = String::new();
        if stream.read_line(&mut line).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        match line.to_lowercase().trim_end().split_once(": ") {
            None if line == "\r\n" => break,
            Some(("accept-encoding" | "connection", _)) => continue,
            Some(("content-length", value)) => length = value.parse().map_err(io::Error::other)?,
            _ => {}
        }
        head += &line;
    }
    let mut body = vec![0; length];
    stream.read_exact(&mut body).await?;
    Ok(Request {
        target: head.split(' ').nth(1).unwrap_or_default().to_owned(),
        bytes: [head.as_bytes(), b"connection: close\r\n\r\n", &body].concat(),
    })
}
