/* A double of libibverbs for tests, built against the real header. Processes that load it from
 * one folder share a lossless fabric through a file there, and have the devices under its sys/.
 *
 * Files in that folder steer it: `gbps` gives each device a rate, and with `dead` nothing is
 * delivered, with `corrupt` a wrong byte is. It logs paths to `paths` and what is not freed to `leaks`.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <infiniband/verbs.h>
#include <libgen.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#undef ibv_query_port
#undef ibv_reg_mr

enum { PAIRS = 1024, SLOTS = 512 };

struct message { uint64_t id, from, to; double due; uint32_t bytes, key, immediate, opcode, flags, place; };
struct ring { atomic_uint head, tail; struct message slots[SLOTS]; };
static struct { atomic_uint pairs, regions; struct ring inbox[PAIRS]; } *fabric;

struct pair {
    struct ibv_qp qp;
    struct ibv_qp_cap cap;
    struct ring sends, sent, receives;
    /* Sends up to `freed` have given their entries back. The last two are the longest payloads so far. */
    uint32_t peer, freed, told, copied;
    struct pair *next;
};
struct device { struct ibv_context context; struct pair *pairs; double gbps, busy; int live, dead, corrupt; };

static char *path(const char *name) {
    static char whole[600], own[300];
    Dl_info library;
    dladdr(&fabric, &library);
    snprintf(whole, sizeof whole, "%s/%s", dirname(strcpy(own, library.dli_fname)), name);
    return whole;
}

static double setting(const char *name) {
    double value = 0;
    FILE *file = fopen(path(name), "r");
    if (file && (fscanf(file, "%lf", &value), fclose(file))) abort();
    return value;
}

#define LOG(name, ...) do { FILE *log = fopen(path(name), "a"); fprintf(log, __VA_ARGS__); fclose(log); } while (0)
#define DEVICE(object) ((struct device *)(object)->context)
#define MAKE(type, owner) ({ type *made = calloc(1, sizeof(type)); ((struct device *)(owner))->live++; made; })
#define FREE(object) (DEVICE(object)->live--, free(object), 0)

static int region(uint32_t key, int flags) {
    char name[32];
    snprintf(name, sizeof name, "region-%u", key);
    return open(path(name), flags, 0600);
}

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static int push(struct ring *ring, struct message message) {
    if (ring->tail - ring->head == SLOTS) return 0;
    ring->slots[ring->tail % SLOTS] = message;
    ring->tail++;
    return 1;
}

static struct message *first(struct ring *ring) { return ring->head == ring->tail ? NULL : &ring->slots[ring->head % SLOTS]; }

/* What is sent never changes, so it is read from the copy that was made when it was registered. */
static void copy(struct pair *pair, struct message *message, uint64_t to) {
    if (message->bytes <= pair->copied) return;
    uint64_t base;
    int file = region(message->key, O_RDONLY);
    if (read(file, &base, 8) != 8 || pread(file, (void *)to, message->bytes, 8 + message->from - base) != message->bytes) abort();
    close(file);
    pair->copied = message->bytes;
    ((char *)to)[message->bytes - 1] += DEVICE(&pair->qp)->corrupt;
}

static void deliver(struct pair *pair, double now) {
    for (struct message *each; !DEVICE(&pair->qp)->dead && (each = first(&pair->sends)) && each->due <= now; pair->sends.head++) {
        /* A plain WRITE of bytes that the peer has already would change nothing there. */
        if (each->opcode == IBV_WR_RDMA_READ) copy(pair, each, each->to);
        else if ((each->opcode != IBV_WR_RDMA_WRITE || each->bytes > pair->told) && !push(&fabric->inbox[pair->peer % PAIRS], *each)) break;
        if (each->bytes > pair->told) pair->told = each->bytes;
        if (each->flags & IBV_SEND_SIGNALED) push(&pair->sent, *each);
    }
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **bad) {
    struct pair *pair = (struct pair *)qp;
    struct device *device = DEVICE(qp);
    double now = device->gbps ? now_ns() : 0;
    for (; request; request = request->next) {
        if (qp->state != IBV_QPS_RTS || pair->sends.tail - pair->freed == pair->cap.max_send_wr) return *bad = request, ENOMEM;
        struct ibv_sge own = request->num_sge ? *request->sg_list : (struct ibv_sge){0};
        if (device->gbps) device->busy = (device->busy > now ? device->busy : now) + own.length * 8 / device->gbps;
        struct message message = {request->wr_id, own.addr, request->wr.rdma.remote_addr, own.length ? device->busy : 0, own.length, own.lkey, request->imm_data, request->opcode, request->send_flags, pair->sends.tail + 1};
        if (request->opcode == IBV_WR_RDMA_READ) message.from = message.to, message.to = own.addr, message.key = request->wr.rdma.rkey;
        push(&pair->sends, message);
    }
    return deliver(pair, now), 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **bad) {
    struct pair *pair = (struct pair *)qp;
    for (; request; request = request->next) {
        if (pair->receives.tail - pair->receives.head == pair->cap.max_recv_wr) return *bad = request, ENOMEM;
        push(&pair->receives, (struct message){.id = request->wr_id, .to = request->num_sge ? request->sg_list->addr : 0});
    }
    return 0;
}

static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *found) {
    struct device *device = DEVICE(cq);
    double now = device->gbps ? now_ns() : 0;
    int count = 0;
    for (struct pair *pair = device->pairs; pair; pair = pair->next) {
        struct ring *inbox = &fabric->inbox[pair->qp.qp_num % PAIRS];
        struct message *each;
        for (deliver(pair, now); count < most && (each = first(&pair->sent)); pair->sent.head++) {
            pair->freed = each->place;
            found[count++] = (struct ibv_wc){.wr_id = each->id, .opcode = IBV_WC_RDMA_WRITE};
        }
        for (; count < most && (each = first(inbox)); inbox->head++) {
            struct message *receive = first(&pair->receives);
            int is_send = each->opcode == IBV_WR_SEND || each->opcode == IBV_WR_SEND_WITH_IMM;
            if (each->opcode != IBV_WR_RDMA_WRITE && !receive) break;
            copy(pair, each, is_send ? receive->to : each->to);
            if (each->opcode == IBV_WR_RDMA_WRITE) continue;
            found[count++] = (struct ibv_wc){.wr_id = receive->id, .opcode = is_send ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM, .byte_len = each->bytes, .imm_data = each->immediate, .wc_flags = each->opcode == IBV_WR_SEND ? 0 : IBV_WC_WITH_IMM};
            pair->receives.head++;
        }
    }
    return count;
}

struct ibv_device **ibv_get_device_list(int *count) {
    glob_t folders = {0};
    glob(path("sys/*"), 0, NULL, &folders);
    struct ibv_device **list = calloc((*count = folders.gl_pathc) + 1, sizeof *list);
    for (int index = 0; index < *count; index++) {
        strcpy((list[index] = calloc(1, sizeof **list))->ibdev_path, folders.gl_pathv[index]);
        strcpy(list[index]->name, strrchr(folders.gl_pathv[index], '/') + 1);
    }
    return list;
}

void ibv_free_device_list(struct ibv_device **list) { free(list); }

struct ibv_context *ibv_open_device(struct ibv_device *which) {
    int file = open(path("fabric"), O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, sizeof *fabric)) abort();
    fabric = mmap(NULL, sizeof *fabric, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    struct device *device = malloc(sizeof *device);
    *device = (struct device){{.device = which, .ops = {.poll_cq = poll_cq, .post_send = post_send, .post_recv = post_recv}}, .gbps = setting("gbps"), .dead = setting("dead"), .corrupt = setting("corrupt")};
    LOG("leaks", "%d opened\n", getpid());
    return &device->context;
}

int ibv_close_device(struct ibv_context *context) {
    LOG("leaks", "%d closed with %d\n", getpid(), ((struct device *)context)->live);
    return free(context), 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *facts) {
    *facts = (struct ibv_device_attr){.fw_ver = "1.2.3", .max_qp = PAIRS / 4, .max_cqe = 1 << 20, .max_qp_rd_atom = 16, .max_qp_init_rd_atom = 16};
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *found) {
    struct ibv_port_attr facts = {.state = setting("down") ? IBV_PORT_DOWN : IBV_PORT_ACTIVE, .active_mtu = setting("mtu_1024") ? IBV_MTU_1024 : IBV_MTU_4096, .gid_tbl_len = 8, .link_layer = IBV_LINK_LAYER_ETHERNET};
    memcpy(found, &facts, sizeof facts);
    return port == 1 ? 0 : EINVAL;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) {
    struct ibv_pd *pd = MAKE(struct ibv_pd, context);
    return pd->context = context, pd;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *start, size_t bytes, int access) {
    struct ibv_mr *mr = MAKE(struct ibv_mr, pd->context);
    mr->context = pd->context, mr->lkey = mr->rkey = ++fabric->regions;
    int file = region(mr->lkey, O_WRONLY | O_CREAT);
    if (write(file, &start, 8) != 8 || write(file, start, bytes) != (ssize_t)bytes) abort();
    return close(file), mr;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *own, struct ibv_comp_channel *channel, int vector) {
    struct ibv_cq *cq = MAKE(struct ibv_cq, context);
    return cq->context = context, cq;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *wanted) {
    if (wanted->cap.max_send_wr > SLOTS || wanted->cap.max_recv_wr > SLOTS || wanted->qp_type != IBV_QPT_RC) return errno = EINVAL, NULL;
    struct pair *pair = MAKE(struct pair, pd->context);
    pair->qp.context = pd->context, pair->qp.qp_num = ++fabric->pairs, pair->cap = wanted->cap;
    pair->next = DEVICE(pd)->pairs, DEVICE(pd)->pairs = pair;
    fabric->inbox[pair->qp.qp_num % PAIRS].head = fabric->inbox[pair->qp.qp_num % PAIRS].tail = 0;
    return &pair->qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *to, int mask) {
    if (to->qp_state != qp->state + 1) return EINVAL;
    if (mask & IBV_QP_AV) {
        struct ibv_global_route *route = &to->ah_attr.grh;
        LOG("paths", "class=%d label=%d gid=%d mtu=%d\n", route->traffic_class, route->flow_label, route->sgid_index, 128 << to->path_mtu);
        ((struct pair *)qp)->peer = to->dest_qp_num;
    }
    return qp->state = to->qp_state, 0;
}

int ibv_destroy_qp(struct ibv_qp *qp) {
    struct pair **link = &DEVICE(qp)->pairs;
    while (&(*link)->qp != qp) link = &(*link)->next;
    return *link = (*link)->next, FREE(qp);
}

int ibv_destroy_cq(struct ibv_cq *cq) { return FREE(cq); }
int ibv_dereg_mr(struct ibv_mr *mr) { return FREE(mr); }
int ibv_dealloc_pd(struct ibv_pd *pd) { return FREE(pd); }
