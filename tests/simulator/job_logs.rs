//! AICB files, NCCL logs and lists of flows in files.
