//! An HTTP connection that can leave a request unfinished, or a reply unread.

use std::io::ErrorKind;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

use crate::harness::*;

pub struct RawConnection {
    stream: TcpStream,
}

/// The status line and the headers of a reply.
pub struct ReplyHead {
    pub status: u16,
    text: String,
}

impl ReplyHead {
    pub fn has_header(&self, name: &str) -> bool {
        self.text.to_lowercase().contains(&format!("\r\n{name}:"))
    }
}

impl RawConnection {
    pub async fn open(caller: &Caller) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        // With a small buffer, the operating system takes little of a reply that the test does not read.
        socket.set_recv_buffer_size(64 * 1024).unwrap();
        let connected = timeout(DEADLINE, socket.connect(caller.address)).await;
        Self { stream: connected.expect("the node accepts a connection").unwrap() }
    }

    /// Sends the headers of a GraphQL request whose body will have this length.
    pub async fn begin_post(caller: &Caller, body_bytes: usize) -> Self {
        let token = caller.token.as_ref().unwrap();
        let head = format!(
            "POST /graphql HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\nContent-Length: {body_bytes}\r\n\r\n"
        );
        let mut connection = Self::open(caller).await;
        connection.send(&head).await;
        connection
    }

    /// Sends a whole GraphQL request, and reads nothing.
    pub async fn post_query(caller: &Caller, query: &str) -> Self {
        let body = json!({"query": query}).to_string();
        let mut connection = Self::begin_post(caller, body.len()).await;
        connection.send(&body).await;
        connection
    }

    /// A failed write is ignored, because the node may refuse a request before it has all of it.
    pub async fn send(&mut self, text: &str) {
        let written = timeout(DEADLINE, self.stream.write_all(text.as_bytes())).await;
        let _ = written.expect("the node reads the request or closes the connection");
    }

    /// Reads a reply up to the end of its headers, and leaves its body unread.
    pub async fn reply_head(&mut self) -> ReplyHead {
        let mut text = String::new();
        while !text.ends_with("\r\n\r\n") {
            let byte = timeout(DEADLINE, self.stream.read_u8()).await.expect("the node replies");
            text.push(byte.expect("the connection stays open until the reply").into());
        }
        let status = text.split(' ').nth(1).unwrap().parse().unwrap();
        ReplyHead { status, text }
    }

    /// Reads until the node ends the connection, and returns how many bytes arrived.
    pub async fn count_remaining_bytes(mut self) -> usize {
        let mut bytes = Vec::new();
        let read = timeout(DEADLINE, self.stream.read_to_end(&mut bytes)).await;
        // A reset ends the connection too.
        let _ = read.expect("the node ends the connection");
        bytes.len()
    }

    /// Whether the node is known to have closed the connection. This discards whatever the node has sent.
    pub fn is_closed(&self) -> bool {
        loop {
            match self.stream.try_read(&mut [0; 1024]) {
                Ok(0) => return true,
                Ok(_) => {}
                Err(error) => return error.kind() != ErrorKind::WouldBlock,
            }
        }
    }
}
