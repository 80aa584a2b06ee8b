#include "io/worker.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

/* What one round does at most, so that neither sockets nor timers can starve the other. */
enum { ROUND_EVENTS = 64, ROUND_TIMERS = 256 };
/* The sessions that a round earns the right to open. Each costs as much as ten datagrams do. */
enum { ROUND_OPENINGS = ROUND_EVENTS, BUSY_ROUND_OPENINGS = 8 };

/* How early a precise worker wakes. It must cover a timer's lateness, and is paid for in CPU. */
#define SPIN_NS (150 * NS_PER_US)
/* A stamp that is older says more about the calendar than about the datagram. */
#define WAIT_MAX_NS (10 * NS_PER_S)

static bool control_epoll(struct worker *worker, int operation, struct watch *watch,
                          uint32_t events)
{
    struct epoll_event event = { .events = events, .data.ptr = watch };

    return epoll_ctl(worker->epoll_fd, operation, watch->fd, &event) == 0;
}

bool worker_watch(struct worker *worker, struct watch *watch)
{
    return control_epoll(worker, EPOLL_CTL_ADD, watch, EPOLLIN);
}

bool worker_watch_paused(struct worker *worker, struct watch *watch)
{
    return control_epoll(worker, EPOLL_CTL_ADD, watch, 0);
}

void worker_resume(struct worker *worker, struct watch *watch)
{
    control_epoll(worker, EPOLL_CTL_MOD, watch, EPOLLIN);
}

void worker_pause(struct worker *worker, struct watch *watch)
{
    if (worker->backlogged == watch)
        worker->backlogged = NULL;
    control_epoll(worker, EPOLL_CTL_MOD, watch, 0);
}

void worker_unwatch(struct worker *worker, struct watch *watch)
{
    if (worker->backlogged == watch)
        worker->backlogged = NULL;
    control_epoll(worker, EPOLL_CTL_DEL, watch, 0);
    watch->fd = -1;
}

void worker_close(struct worker *worker, struct watch *watch)
{
    int fd = watch->fd;

    if (fd < 0)
        return;
    outbox_flush(&worker->outbox);
    /* Closing alone would not do, if a copy of the descriptor lives on. */
    worker_unwatch(worker, watch);
    fd_close(&fd);
}

void worker_note_backlog(struct worker *worker, struct watch *watch)
{
    worker->backlogged = watch;
}

void worker_serve_late(struct worker *worker, struct late_turn *turn)
{
    if (!list_linked(&turn->node))
        list_append(&worker->late_turns, &turn->node);
}

bool worker_add_timer(struct worker *worker, struct timer *timer, void (*fire)(struct timer *))
{
    if (!timers_reserve(&worker->timers, worker->timer_count + 1))
        return false;
    worker->timer_count++;
    *timer = (struct timer){ .fire = fire };
    return true;
}

void worker_set_timer(struct worker *worker, struct timer *timer, uint64_t due_ns)
{
    timers_set(&worker->timers, timer, due_ns);
}

void worker_remove_timer(struct worker *worker, struct timer *timer)
{
    if (!timer->fire)
        return;
    worker_set_timer(worker, timer, NEVER);
    worker->timer_count--;
    timer->fire = NULL;
}

void worker_after_send(struct worker *worker, struct after_send *after_send)
{
    if (!list_linked(&after_send->node))
        list_append(&worker->after_sends, &after_send->node);
}

void worker_defer_free(struct worker *worker, struct deferred_free *deferred_free, void *memory)
{
    *deferred_free = (struct deferred_free){ worker->deferred_frees, memory };
    worker->deferred_frees = deferred_free;
}

void worker_read_clock(struct worker *worker)
{
    uint64_t before_ns = worker->now_ns;
    /* The calendar first, so that the gap between the two makes an arrival late and not early. */
    uint64_t unix_ns = worker->precise ? clock_unix_ns() : 0;

    worker->now_ns = clock_now_ns();
    worker->waited_ns = 0;
    worker->epochs_ns[1] = worker->epochs_ns[0];
    worker->epochs_ns[0] = unix_ns - worker->now_ns;
    if (worker->now_ns / NS_PER_MS != before_ns / NS_PER_MS)
        worker->unix_ms = clock_unix_ms();
}

void worker_want_arrivals(const struct worker *worker, int fd)
{
    if (worker->precise)
        udp_set_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
}

void worker_note_arrival(struct worker *worker, uint64_t unix_ns)
{
    /* If the calendar has just been set, this errs on the late side too. */
    uint64_t arrived_ns = unix_ns - MIN(worker->epochs_ns[0], worker->epochs_ns[1]);
    uint64_t waited_ns = worker->now_ns - arrived_ns;

    worker->waited_ns = worker->precise && unix_ns && waited_ns <= WAIT_MAX_NS ? waited_ns : 0;
}

/* Setting the timer again makes it unreadable, which spares a read(). */
static void on_clock(struct watch *watch)
{
    CONTAINER_OF(watch, struct worker, clock)->armed_ns = 0;
}

static void on_wakeup_fd(struct watch *watch)
{
    eventfd_t count;

    if (eventfd_read(watch->fd, &count) == 0)
        CONTAINER_OF(watch, struct worker, wakeup_fd)->called = true;
}

/* Returns epoll's timeout. A timerfd wakes about 30 us late; epoll's own timeout, 550 us. */
static int arm_clock(struct worker *worker)
{
    uint64_t due_ns = timers_deadline(&worker->timers);
    struct itimerspec when = { 0 };

    /* From then on the loop turns without sleeping, and still serves its sockets. */
    if (worker->precise && due_ns != NEVER)
        due_ns -= MIN(due_ns, SPIN_NS);
    if (due_ns <= worker->now_ns)
        return 0;
    /* A timer that is set too early only costs an idle round. */
    if (worker->armed_ns && worker->armed_ns <= due_ns)
        return -1;
    if (due_ns != NEVER)
        when.it_value = (struct timespec){ (time_t)(due_ns / NS_PER_S), (long)(due_ns % NS_PER_S) };
    timerfd_settime(worker->clock.fd, TFD_TIMER_ABSTIME, &when, NULL);
    worker->armed_ns = due_ns;
    return -1;
}

static void fire_timers(struct worker *worker)
{
    struct timer *timer;

    worker->waited_ns = 0;
    for (int i = 0; i < ROUND_TIMERS && (timer = timers_take(&worker->timers, worker->now_ns)); i++)
        timer->fire(timer);
}

static void finish_round(struct worker *worker)
{
    outbox_flush(&worker->outbox);
    for (struct list *node; (node = list_first(&worker->after_sends));) {
        struct after_send *after_send = CONTAINER_OF(node, struct after_send, node);

        list_remove(node);
        after_send->run(after_send);
        outbox_flush(&worker->outbox);
    }
    while (worker->deferred_frees) {
        void *memory = worker->deferred_frees->memory;

        worker->deferred_frees = worker->deferred_frees->next;
        free(memory);
    }
}

static void answer_call(struct worker *worker)
{
    const struct worker_call *call = atomic_exchange(&worker->call, NULL);
    struct chore *chore = worker->parked ? NULL : atomic_exchange(&worker->chore, NULL);

    worker->called = false;
    worker_read_clock(worker);
    if (chore) {
        chore->run(chore);
        finish_round(worker);
    }
    if (!call)
        return;
    /* Not a moment behind the caller, or a ban of 10 minutes would have 11 left. */
    worker->unix_ms = clock_unix_ms();
    call->run(call->arg);
    finish_round(worker);
    sem_post(&worker->call_done);
}

/* Each has one turn at most. Those that are left out come first in the next round. */
static void take_late_turns(struct worker *worker)
{
    const struct list *last = worker->late_turns.prev;
    bool is_busy = worker->overloaded || worker->backlogged;
    struct list *node = NULL;

    worker->openings =
        MIN(worker->openings + (is_busy ? BUSY_ROUND_OPENINGS : ROUND_OPENINGS), ROUND_OPENINGS);
    while (node != last && worker->openings > 0 && (node = list_first(&worker->late_turns))) {
        struct late_turn *turn = CONTAINER_OF(node, struct late_turn, node);

        list_remove(node);
        worker->openings -= (int64_t)turn->take(turn, (size_t)worker->openings);
    }
}

static void run_round(struct worker *worker)
{
    struct epoll_event events[ROUND_EVENTS];
    int count = epoll_wait(worker->epoll_fd, events, ROUND_EVENTS, arm_clock(worker));
    struct watch *backlogged = worker->backlogged;

    worker->round++;
    worker->overloaded = count == ROUND_EVENTS;
    worker->backlogged = NULL;
    worker_read_clock(worker);
    for (int i = 0; i < count; i++) {
        struct watch *watch = events[i].data.ptr;

        if (backlogged && watch == backlogged)
            backlogged = NULL;
        if (watch->fd >= 0)
            watch->ready(watch);
    }
    if (backlogged && backlogged->fd >= 0)
        backlogged->ready(backlogged);
    take_late_turns(worker);
    fire_timers(worker);
    finish_round(worker);
    if (worker->called)
        answer_call(worker);
}

static void await_call(struct worker *worker)
{
    poll(&(struct pollfd){ .fd = worker->wakeup_fd.fd, .events = POLLIN }, 1, -1);
    on_wakeup_fd(&worker->wakeup_fd);
    if (worker->called)
        answer_call(worker);
}

static void *run_loop(void *arg)
{
    struct worker *worker = arg;

    while (worker->running) {
        if (worker->parked)
            await_call(worker);
        else
            run_round(worker);
    }
    return NULL;
}

void worker_call(struct worker *worker, void (*run)(void *arg), void *arg)
{
    const struct worker_call call = { run, arg };

    if (worker->epoll_fd < 0) {
        run(arg);
        finish_round(worker);
        return;
    }
    worker->call = &call;
    eventfd_write(worker->wakeup_fd.fd, 1);
    while (sem_wait(&worker->call_done) != 0)
        continue;
}

static void park(void *worker)
{
    ((struct worker *)worker)->parked = true;
}

static void unpark(void *arg)
{
    struct worker *worker = arg;

    worker->parked = false;
    if (worker->chore)
        eventfd_write(worker->wakeup_fd.fd, 1);
}

void worker_park(struct worker *worker, bool parked)
{
    worker_call(worker, parked ? park : unpark, worker);
}

void worker_post(struct worker *worker, struct chore *chore)
{
    if (!atomic_exchange(&worker->chore, chore))
        eventfd_write(worker->wakeup_fd.fd, 1);
}

static bool open_descriptors(struct worker *worker)
{
    worker->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    worker->clock =
        (struct watch){ timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC), on_clock };
    worker->wakeup_fd = (struct watch){ eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), on_wakeup_fd };
    return worker->epoll_fd >= 0 && worker->clock.fd >= 0 && worker->wakeup_fd.fd >= 0 &&
           worker_watch(worker, &worker->clock) && worker_watch(worker, &worker->wakeup_fd);
}

struct worker *worker_new(bool precise, struct error *err)
{
    struct worker *worker = calloc_or_error(sizeof *worker, err);

    if (!worker)
        return NULL;
    inbox_init(&worker->inbox);
    outbox_init(&worker->outbox);
    list_init(&worker->after_sends);
    list_init(&worker->late_turns);
    sem_init(&worker->call_done, 0, 0);
    worker->precise = worker->inbox.stamped = precise;
    worker->running = true;
    if (!open_descriptors(worker))
        error_errno(err, "cannot start a worker");
    else if (thread_start(&worker->thread, "worker", run_loop, worker, err))
        return worker;
    worker->running = false;
    worker_free(worker);
    return NULL;
}

struct worker *worker_new_manual(uint64_t now_ns)
{
    struct worker *worker = calloc(1, sizeof *worker);

    if (worker) {
        worker->epoll_fd = worker->clock.fd = worker->wakeup_fd.fd = -1;
        worker->now_ns = now_ns;
        list_init(&worker->after_sends);
        list_init(&worker->late_turns);
        sem_init(&worker->call_done, 0, 0);
    }
    return worker;
}

void worker_advance(struct worker *worker, uint64_t until_ns)
{
    do {
        uint64_t next_ns = MAX(MIN(timers_deadline(&worker->timers), until_ns), worker->now_ns);

        worker->unix_ms += (int64_t)(next_ns / NS_PER_MS - worker->now_ns / NS_PER_MS);
        worker->now_ns = next_ns;
        fire_timers(worker);
        finish_round(worker);
    } while (worker->now_ns < until_ns || timers_deadline(&worker->timers) <= until_ns);
}

static void stop_running(void *arg)
{
    ((struct worker *)arg)->running = false;
}

void worker_free(struct worker *worker)
{
    if (!worker)
        return;
    if (worker->running) {
        worker_call(worker, stop_running, worker);
        pthread_join(worker->thread, NULL);
    }
    fd_close(&worker->epoll_fd);
    fd_close(&worker->clock.fd);
    fd_close(&worker->wakeup_fd.fd);
    sem_destroy(&worker->call_done);
    timers_fini(&worker->timers);
    free(worker);
}
