{
  global: __gmon_start__; dlopen; pthread_create; pthread_sigmask; sigprocmask;
  local: *;
};
