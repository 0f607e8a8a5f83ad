/* Turns sends into packets and packets into receives, with an adapter's checks of the keys. */
#include "vib.h"

#define CONTROLLED_QKEY BIT(31) /* stands for the Q_Key of the sending QP */

struct group {
	struct list_head link;
	struct vib_qp *qp;
	union ib_gid gid;
};

static int create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *init,
		     struct ib_udata *udata __always_unused)
{
	const struct ib_global_route *route = rdma_ah_read_grh(init->ah_attr);
	struct vib_ah *ah = to_vib(ah, ib);

	ah->dlid = rdma_ah_get_dlid(init->ah_attr);
	ah->sl = rdma_ah_get_sl(init->ah_attr);
	ah->path_bits = rdma_ah_get_path_bits(init->ah_attr);
	ah->has_grh = rdma_ah_get_ah_flags(init->ah_attr) & IB_AH_GRH;
	if (ah->has_grh)
		ah->grh = (struct ib_grh){
			.version_tclass_flow = cpu_to_be32(6 << 28 | route->traffic_class << 20 |
							   route->flow_label),
			.hop_limit = route->hop_limit,
			.sgid = route->sgid_attr->gid,
			.dgid = route->dgid,
		};
	return 0;
}

/* ib_mad compares these with the sender of a response. */
static int query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr)
{
	struct vib_ah *ah = to_vib(ah, ib);

	*attr = (struct rdma_ah_attr){ .type = ib->type, .sl = ah->sl, .port_num = 1 };
	rdma_ah_set_dlid(attr, ah->dlid);
	rdma_ah_set_path_bits(attr, ah->path_bits);
	if (ah->has_grh)
		rdma_ah_set_grh(attr, &ah->grh.dgid, 0, 0, ah->grh.hop_limit, 0);
	return 0;
}

static int destroy_ah(struct ib_ah *ah __always_unused, u32 flags __always_unused)
{
	return 0;
}

/* With no DMA device, the addresses in work requests are kernel pointers. */
static void *bytes_of(const struct ib_sge *part)
{
	return (void *)part->addr; /* NOLINT(performance-no-int-to-ptr) */
}

static u16 path_mask(const struct wire_port *port)
{
	return BIT(port->lmc) - 1;
}

static int transmit(struct vib_qp *qp, const struct ib_ud_wr *wr)
{
	struct vib_device *device = to_vib(device, qp->ib.device);
	const struct vib_ah *ah = to_vib(ah, wr->ah);
	const struct ib_sge *part, *end = wr->wr.sg_list + wr->wr.num_sge;
	u16 pkey_index = qp->ib.qp_type == IB_QPT_GSI ? wr->pkey_index : qp->pkey_index;
	struct wire_message *message;
	struct wire_packet *packet;
	u32 length = 0;

	for (part = wr->wr.sg_list; part < end; part++)
		length += part->length;
	if (length > WIRE_MTU || pkey_index >= WIRE_PKEYS)
		return -EINVAL;
	message = vib_message_new(device, WIRE_PACKET, length);
	if (!message)
		return -ENOMEM;

	packet = &message->packet;
	packet->dest_qp = wr->remote_qpn;
	packet->source_qp = qp->ib.qp_num;
	packet->qkey = wr->remote_qkey & CONTROLLED_QKEY ? qp->qkey : wr->remote_qkey;
	packet->pkey = device->port.pkeys[pkey_index];
	packet->dlid = ah->dlid;
	packet->slid = device->port.lid | (ah->path_bits & path_mask(&device->port));
	if (ah->dlid == WIRE_PERMISSIVE_LID)
		packet->slid = WIRE_PERMISSIVE_LID;
	packet->sl = ah->sl;
	packet->has_grh = ah->has_grh;
	memcpy(packet->grh, &ah->grh, WIRE_GRH_SIZE);
	for (part = wr->wr.sg_list; part < end; packet->length += part++->length)
		memcpy(packet->data + packet->length, bytes_of(part), part->length);
	vib_message_send(message);
	return 0;
}

/* As on hardware, a send succeeds whether or not the packet arrives. */
static int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	struct vib_qp *qp = to_vib(qp, ib);
	struct vib_work *work;
	unsigned long flags;

	for (; wr; wr = wr->next) {
		*bad = wr;
		work = vib_work_new(ib, wr->wr_id, IB_WC_SEND);
		if (!work)
			return -ENOMEM;
		if (qp->state != IB_QPS_RTS)
			work->wc.status = IB_WC_WR_FLUSH_ERR;
		else if (wr->opcode != IB_WR_SEND || transmit(qp, ud_wr(wr)))
			work->wc.status = IB_WC_LOC_QP_OP_ERR;
		spin_lock_irqsave(&vib_lock, flags);
		vib_complete(ib->send_cq, work);
		spin_unlock_irqrestore(&vib_lock, flags);
	}
	return 0;
}

/* The index under which the QP takes the packet, or -1. QP0 takes all, and QP1 any key it has. */
static int admit(const struct vib_qp *qp, const struct wire_port *port,
		 const struct wire_packet *packet)
{
	if (qp->ib.qp_type == IB_QPT_SMI)
		return 0;
	if (packet->qkey != qp->qkey)
		return -1;
	for (int index = 0; index < WIRE_PKEYS; index++)
		if ((qp->ib.qp_type == IB_QPT_GSI || index == qp->pkey_index) &&
		    wire_pkeys_match(port->pkeys[index], packet->pkey))
			return index;
	return -1;
}

/* Appends to the buffers of a receive; false if they are full. */
static bool scatter(struct vib_work *work, const u8 *bytes, u32 length)
{
	for (struct ib_sge *part = work->parts; part < work->parts + VIB_RECEIVE_PARTS; part++) {
		u32 count = min(length, part->length);

		memcpy(bytes_of(part), bytes, count);
		part->addr += count;
		part->length -= count;
		bytes += count;
		length -= count;
	}
	return !length;
}

static void receive_on(struct vib_qp *qp, const struct wire_packet *packet)
{
	const struct wire_port *port = &to_vib(device, qp->ib.device)->port;
	struct vib_work *work = list_first_entry_or_null(&qp->receives, struct vib_work, link);
	int pkey_index = admit(qp, port, packet);

	if (!work || pkey_index < 0 || qp->state < IB_QPS_RTR)
		return;
	list_del(&work->link);
	if (!scatter(work, packet->grh, WIRE_GRH_SIZE) ||
	    !scatter(work, packet->data, packet->length))
		work->wc.status = IB_WC_LOC_LEN_ERR;
	work->wc.byte_len = WIRE_GRH_SIZE + packet->length;
	work->wc.src_qp = packet->source_qp;
	work->wc.slid = packet->slid;
	work->wc.sl = packet->sl;
	work->wc.dlid_path_bits = packet->dlid & path_mask(port);
	work->wc.pkey_index = pkey_index;
	work->wc.wc_flags = packet->has_grh ? IB_WC_GRH : 0;
	vib_complete(qp->ib.recv_cq, work);
}

void vib_receive(struct vib_device *device, const struct wire_packet *packet)
{
	const union ib_gid *gid = &((const struct ib_grh *)packet->grh)->dgid;
	struct group *group;
	struct vib_qp *qp;

	if (device->smi && !packet->dest_qp)
		device = device->smi;
	local_bh_disable(); /* so that NAPI runs as soon as we are done */
	spin_lock_irq(&vib_lock);
	list_for_each_entry (qp, &device->qps, link)
		if (packet->dest_qp == qp->ib.qp_num)
			receive_on(qp, packet);
	list_for_each_entry (group, &device->groups, link)
		if (packet->dest_qp == IB_MULTICAST_QPN && !memcmp(gid, &group->gid, sizeof(*gid)))
			receive_on(group->qp, packet);
	spin_unlock_irq(&vib_lock);
	local_bh_enable();
}

static int detach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 lid __always_unused)
{
	struct group *group, *next;

	spin_lock_irq(&vib_lock);
	list_for_each_entry_safe (group, next, &to_vib(device, ib->device)->groups, link)
		if (&group->qp->ib == ib && !memcmp(gid, &group->gid, sizeof(*gid))) {
			list_del(&group->link);
			kfree(group);
		}
	spin_unlock_irq(&vib_lock);
	return 0;
}

static int attach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 lid)
{
	struct group *group = kmalloc(sizeof(*group), GFP_KERNEL);

	if (!group)
		return -ENOMEM;
	*group = (struct group){ .qp = to_vib(qp, ib), .gid = *gid };
	detach_mcast(ib, gid, lid); /* attaching twice must not double the packets */
	spin_lock_irq(&vib_lock);
	list_add_tail(&group->link, &to_vib(device, ib->device)->groups);
	spin_unlock_irq(&vib_lock);
	return 0;
}

const struct ib_device_ops vib_packet_ops = {
	.create_ah = create_ah,
	.query_ah = query_ah,
	.destroy_ah = destroy_ah,
	.post_send = post_send,
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
	INIT_RDMA_OBJ_SIZE(ib_ah, vib_ah, ib),
};
