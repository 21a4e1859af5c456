// SPDX-License-Identifier: GPL-2.0
/* The ioctl tree of attachment.rs, whose attributes only C macros can declare. */
#include "helpers.h"

#define HANDLE(access) \
	UVERBS_ATTR_IDR(RUST_RDMA_ATTR_HANDLE, RUST_RDMA_ATTACHMENT, access, UA_MANDATORY)
#define REGION \
	UVERBS_ATTR_IDR(RUST_RDMA_ATTR_REGION, UVERBS_OBJECT_MR, UVERBS_ACCESS_READ, UA_MANDATORY)

static const struct uverbs_attr_def *const create_attrs[] = { HANDLE(UVERBS_ACCESS_NEW), REGION,
							      UVERBS_ATTR_UHW() };
static const struct uverbs_attr_def *const modify_attrs[] = { HANDLE(UVERBS_ACCESS_READ), REGION,
							      UVERBS_ATTR_UHW() };
static const struct uverbs_attr_def *const destroy_attrs[] = { HANDLE(UVERBS_ACCESS_DESTROY) };

#define METHOD(id_, attrs_, handler_) \
	((struct uverbs_method_def){ .id = id_, \
				     .num_attrs = ARRAY_SIZE(attrs_), \
				     .attrs = &attrs_, \
				     .handler = handler_ })

void rust_rdma_init_attachment(struct rust_rdma_attachment *tree, rust_rdma_method create,
			       rust_rdma_method modify, rust_rdma_destructor destroy)
{
	const struct uverbs_obj_idr_type type = {
		.type = { .type_class = &uverbs_idr_class, .obj_size = sizeof(struct ib_uobject) },
		.destroy_object = destroy,
	};

	tree->methods[0] = METHOD(RUST_RDMA_METHOD_CREATE, create_attrs, create);
	tree->methods[1] = METHOD(RUST_RDMA_METHOD_MODIFY, modify_attrs, modify);
	tree->methods[2] =
		METHOD(RUST_RDMA_METHOD_DESTROY, destroy_attrs, uverbs_destroy_def_handler);
	for (size_t i = 0; i < ARRAY_SIZE(tree->methods); i++)
		tree->method_list[i] = &tree->methods[i];

	/* The core declares the type's members const. */
	memcpy(&tree->type, &type, sizeof(type));
	tree->object = (struct uverbs_object_def){
		.id = RUST_RDMA_ATTACHMENT,
		.type_attrs = &tree->type.type,
		.num_methods = ARRAY_SIZE(tree->methods),
		.methods = &tree->method_list,
	};
	tree->definitions[0] = (struct uapi_definition){
		.kind = UAPI_DEF_CHAIN_OBJ_TREE,
		.object_start = { .object_id = RUST_RDMA_ATTACHMENT },
		.chain_obj_tree = &tree->object,
	};
}

struct ib_uobject *rust_rdma_bundle_object(struct uverbs_attr_bundle *bundle, u16 id)
{
	return uverbs_attr_get_uobject(bundle, id);
}

struct ib_udata *rust_rdma_bundle_udata(struct uverbs_attr_bundle *bundle)
{
	return &bundle->driver_udata;
}
