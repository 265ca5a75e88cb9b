{
  global:
    __sysv_signal; bsd_signal; mlockall; prctl; prlimit; prlimit64; pthread_create; pthread_sigmask;
    setrlimit; setrlimit64; sigaction; sigaltstack; signal; sigprocmask; sigset; ssignal; syscall;
    sysv_signal; thrd_create;
  local: *;
};
