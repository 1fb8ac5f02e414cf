//! Follows the frame headers in a socket's incoming bytes. No I/O.
//!
//! tungstenite allocates a frame's whole length as soon as it has read the header, and keeps the buffer. It
//! does not say how large that is, or whether it is in the middle of a message.

use std::io::Cursor;

use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::OpCode;

use crate::limits;

const MAX_HEADER_BYTES: usize = 14;

#[derive(Default)]
pub struct IncomingSize {
    /// The part of the next header that has arrived.
    header: [u8; MAX_HEADER_BYTES],
    header_length: u8,
    /// What is still to come of the current frame.
    payload_left: u32,
    /// The frames so far of a message whose last frame has not begun.
    fragments: Option<u32>,
    largest_message: u32,
}

impl IncomingSize {
    /// The most bytes that a message has had, or has announced.
    #[inline]
    pub fn largest_message(&self) -> usize {
        self.largest_message as usize
    }

    pub fn is_inside_message(&self) -> bool {
        self.header_length > 0 || self.payload_left > 0 || self.fragments.is_some()
    }

    pub fn on_read(&mut self, mut bytes: &[u8]) {
        loop {
            let skipped = bytes.len().min(self.payload_left as usize);
            self.payload_left -= skipped as u32;
            let Some((byte, rest)) = bytes[skipped..].split_first() else { return };
            self.on_header_byte(*byte);
            bytes = rest;
        }
    }

    fn on_header_byte(&mut self, byte: u8) {
        self.header[usize::from(self.header_length)] = byte;
        self.header_length += 1;
        let (header, length) =
            match FrameHeader::parse(&mut Cursor::new(&self.header[..self.header_length.into()])) {
                Ok(None) => return,
                Ok(Some(parsed)) => parsed,
                // tungstenite refuses the same header, and ends the socket.
                Err(_) => (FrameHeader::default(), 0),
            };
        self.header_length = 0;

        // It also refuses anything longer than the limit, before it allocates.
        let limit = limits::SOCKET_MESSAGE.max as u32;
        self.payload_left = length.min(limit.into()) as u32;
        let message = limit.min(self.fragments.unwrap_or(0) + self.payload_left);
        self.largest_message = self.largest_message.max(message);
        if let OpCode::Data(_) = header.opcode {
            self.fragments = (!header.is_final).then_some(message);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio_tungstenite::tungstenite::protocol::frame::coding::{Control, Data};

    use super::*;

    fn frame(opcode: OpCode, is_final: bool, length: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        let header = FrameHeader { opcode, is_final, mask: Some([1; 4]), ..FrameHeader::default() };
        header.format(length as u64, &mut bytes).unwrap();
        bytes.resize(bytes.len() + length, 0xff);
        bytes
    }

    #[test]
    fn it_knows_the_largest_message_and_where_each_ends_however_the_bytes_arrive() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let mut size = IncomingSize::default();
            let mut largest = 0;
            for _ in 0..5 {
                let lengths = Vec::from_iter(
                    (0..rng.usize(1..4)).map(|_| rng.choice([0, 5, 126, 70_000]).unwrap()),
                );
                let mut bytes = Vec::new();
                for (index, length) in lengths.iter().enumerate() {
                    if index > 0 && rng.bool() {
                        bytes.extend(frame(OpCode::Control(Control::Pong), true, 0));
                    }
                    let kind = if index == 0 { Data::Text } else { Data::Continue };
                    bytes.extend(frame(OpCode::Data(kind), index + 1 == lengths.len(), *length));
                }
                largest = largest.max(lengths.iter().sum());

                let mut rest = &bytes[..];
                while !rest.is_empty() {
                    size.on_read(rest.split_off(..rng.usize(1..=rest.len().min(300))).unwrap());
                    assert_eq!(size.is_inside_message(), !rest.is_empty());
                }
                assert_eq!(size.largest_message(), largest);
            }
        }
    }

    #[test]
    fn a_header_alone_counts_for_its_whole_frame_and_any_bytes_are_safe() {
        let mut size = IncomingSize::default();
        size.on_read(&frame(OpCode::Data(Data::Text), true, 200_000)[..MAX_HEADER_BYTES]);
        assert_eq!(size.largest_message(), 200_000);

        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..5000 {
            let mut size = IncomingSize::default();
            size.on_read(&Vec::from_iter((0..64).map(|_| rng.u8(..))));
            assert!(size.largest_message() <= limits::SOCKET_MESSAGE.max);
        }
    }
}
