{
  global: pthread_create; pthread_sigmask; sigprocmask;
  local: *;
};
