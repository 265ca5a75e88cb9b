{
  global:
    __sysv_signal; mlockall; prctl; prlimit; prlimit64; pthread_create; pthread_sigmask; setrlimit;
    setrlimit64; sigaction; sigaltstack; signal; sigprocmask; syscall;
  local: *;
};
