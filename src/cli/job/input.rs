//! Standard input, read without a buffer, so that a process that stops takes nothing from the next.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use serde::{Deserialize, Serialize};

const MOST_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Consumed {
    bytes: u64,
    /// Where they started, if standard input was a file.
    start: Option<u64>,
}

/// A thread does the reading, so that waiting for it can be given up.
pub struct Input {
    pub consumed: Consumed,
    requests: Sender<usize>,
    replies: Receiver<io::Result<Vec<u8>>>,
    is_reading: bool,
}

impl Input {
    /// A file that is given again from the same place goes on where the guest had got to.
    pub fn new(earlier: Option<Consumed>) -> io::Result<Input> {
        #[cfg(unix)]
        let mut file = File::from(std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned()?);
        #[cfg(windows)]
        let mut file =
            File::from(std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned()?);
        let start = file.metadata()?.is_file().then(|| file.stream_position()).transpose()?;
        let consumed = earlier.unwrap_or(Consumed { bytes: 0, start });
        if let Some(start) = start.filter(|_| consumed.start == start) {
            file.seek(SeekFrom::Start(start.saturating_add(consumed.bytes)))?;
        }

        let ((requests, wanted), (reply, replies)) = (channel::<usize>(), channel());
        std::thread::spawn(move || {
            for size in wanted {
                let mut bytes = vec![0; size.min(MOST_BYTES)];
                _ = reply.send(file.read(&mut bytes).map(|read| bytes[..read].to_vec()));
            }
        });
        Ok(Input { consumed, requests, replies, is_reading: false })
    }

    /// Returns `None` if nothing comes in time. The next call then waits for the same read.
    pub fn read(&mut self, size: usize, patience: Duration) -> Option<io::Result<Vec<u8>>> {
        if !std::mem::replace(&mut self.is_reading, true) {
            _ = self.requests.send(size);
        }
        let reply = self.replies.recv_timeout(patience).ok()?;
        self.is_reading = false;
        Some(reply.inspect(|bytes| self.consumed.bytes += bytes.len() as u64))
    }
}
