{
  global:
    __sysv_signal; bsd_signal; pthread_sigmask; sigaction; signal; sigprocmask; sigset; ssignal;
    sysv_signal;
    __longjmp_chk; _longjmp; longjmp; setcontext; siglongjmp; swapcontext;
    pthread_create; sigaltstack; thrd_create;
    mlockall; prctl; prlimit; prlimit64; setrlimit; setrlimit64; syscall;
  local: *;
};
