/* Completion queues, queue pairs and posted receives, for clients in the kernel. */
#include "vib.h"

static void discard(struct list_head *works)
{
	struct vib_work *work, *next;

	list_for_each_entry_safe (work, next, works, link)
		kfree(work);
	INIT_LIST_HEAD(works);
}

struct vib_work *vib_work_new(struct ib_qp *qp, u64 id, enum ib_wc_opcode opcode)
{
	struct vib_work *work = kzalloc(sizeof(*work), GFP_ATOMIC);

	if (work)
		work->wc = (struct ib_wc){ .wr_id = id, .qp = qp, .opcode = opcode, .port_num = 1 };
	return work;
}

/* The handlers of ib_mad and IPoIB only schedule their polling, so the lock may stay held. */
void vib_complete(struct ib_cq *ib, struct vib_work *work)
{
	struct vib_cq *cq = to_vib(cq, ib);

	list_add_tail(&work->link, &cq->done);
	if (cq->armed) {
		cq->armed = false;
		ib->comp_handler(ib, ib->cq_context);
	}
}

static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr __always_unused,
		     struct ib_udata *udata)
{
	INIT_LIST_HEAD(&to_vib(cq, ib)->done);
	return udata ? -EOPNOTSUPP : 0;
}

static int destroy_cq(struct ib_cq *ib, struct ib_udata *udata __always_unused)
{
	discard(&to_vib(cq, ib)->done);
	return 0;
}

static int poll_cq(struct ib_cq *ib, int room, struct ib_wc *wc)
{
	struct vib_work *work, *next;
	unsigned long flags;
	int count = 0;

	spin_lock_irqsave(&vib_lock, flags);
	list_for_each_entry_safe (work, next, &to_vib(cq, ib)->done, link) {
		if (count == room)
			break;
		wc[count++] = work->wc;
		list_del(&work->link);
		kfree(work);
	}
	spin_unlock_irqrestore(&vib_lock, flags);
	return count;
}

static int req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags wanted)
{
	struct vib_cq *cq = to_vib(cq, ib);
	unsigned long flags;
	bool missed;

	spin_lock_irqsave(&vib_lock, flags);
	cq->armed = true;
	missed = !list_empty(&cq->done);
	spin_unlock_irqrestore(&vib_lock, flags);
	return missed && (wanted & IB_CQ_REPORT_MISSED_EVENTS);
}

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct vib_device *device = to_vib(device, ib->device);
	struct vib_qp *qp = to_vib(qp, ib);
	bool management = attr->qp_type == IB_QPT_SMI || attr->qp_type == IB_QPT_GSI;

	if (udata || (!management && attr->qp_type != IB_QPT_UD))
		return -EOPNOTSUPP;
	INIT_LIST_HEAD(&qp->receives);
	spin_lock_irq(&vib_lock);
	ib->qp_num = management ? attr->qp_type == IB_QPT_GSI : ++device->last_qp;
	list_add_tail(&qp->link, &device->qps);
	spin_unlock_irq(&vib_lock);
	return 0;
}

static int destroy_qp(struct ib_qp *ib, struct ib_udata *udata __always_unused)
{
	struct vib_qp *qp = to_vib(qp, ib);

	spin_lock_irq(&vib_lock);
	list_del(&qp->link);
	spin_unlock_irq(&vib_lock);
	discard(&qp->receives);
	return 0;
}

static void flush_if_failed(struct vib_qp *qp)
{
	struct vib_work *work, *next;

	if (qp->state != IB_QPS_ERR)
		return;
	list_for_each_entry_safe (work, next, &qp->receives, link) {
		list_del(&work->link);
		work->wc.status = IB_WC_WR_FLUSH_ERR;
		vib_complete(qp->ib.recv_cq, work);
	}
}

static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
		     struct ib_udata *udata __always_unused)
{
	struct vib_qp *qp = to_vib(qp, ib);

	if ((mask & IB_QP_PKEY_INDEX) && attr->pkey_index >= WIRE_PKEYS)
		return -EINVAL;
	local_bh_disable(); /* so that NAPI runs as soon as we are done */
	spin_lock_irq(&vib_lock);
	if (mask & IB_QP_QKEY)
		qp->qkey = attr->qkey;
	if (mask & IB_QP_PKEY_INDEX)
		qp->pkey_index = attr->pkey_index;
	if (mask & IB_QP_STATE)
		qp->state = attr->qp_state;
	if (qp->state == IB_QPS_RESET)
		discard(&qp->receives);
	flush_if_failed(qp);
	spin_unlock_irq(&vib_lock);
	local_bh_enable();
	return 0;
}

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct vib_qp *qp = to_vib(qp, ib);
	struct vib_work *work;
	unsigned long flags;

	for (; wr; wr = wr->next) {
		*bad = wr;
		if (wr->num_sge > VIB_RECEIVE_PARTS)
			return -EINVAL;
		work = vib_work_new(ib, wr->wr_id, IB_WC_RECV);
		if (!work)
			return -ENOMEM;
		memcpy(work->parts, wr->sg_list, wr->num_sge * sizeof(*wr->sg_list));
		spin_lock_irqsave(&vib_lock, flags);
		list_add_tail(&work->link, &qp->receives);
		flush_if_failed(qp);
		spin_unlock_irqrestore(&vib_lock, flags);
	}
	return 0;
}

const struct ib_device_ops vib_queue_ops = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	.create_qp = create_qp,
	.destroy_qp = destroy_qp,
	.modify_qp = modify_qp,
	.post_recv = post_recv,
	INIT_RDMA_OBJ_SIZE(ib_cq, vib_cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, vib_qp, ib),
};
