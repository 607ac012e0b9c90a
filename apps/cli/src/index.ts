export * from '@tensorcat/core';
